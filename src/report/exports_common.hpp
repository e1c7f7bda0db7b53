#pragma once

#include <ctime>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/run.hpp"

namespace shakedown::report {

// Where hosts are listed in a sentence or a cell. report.json names them all.
inline constexpr std::size_t most_named_hosts = 20;

// Valid UTF-8 that XML allows: stray bytes become U+FFFD, and controls other than tab and newline "\x01".
std::string well_formed(std::string_view text);
// For the text or a quoted attribute of XML and HTML.
std::string markup(std::string_view text);

// "rail nic2": a name that does not say what kind of thing it is gets the kind before it.
std::string title_of(const FabricComponent& component);
// The hosts that a fault between hosts affects.
std::vector<std::string> affected_hosts(const Inventory& inventory, const Finding& finding);
// "affects a, b and 5 more"; empty for a finding that lists no hosts.
std::string reach_of(const Inventory& inventory, const Finding& finding);
// "node2 gpu3", "node1 and node4", "rail nic2" or "the run", with names as they are.
std::string subject_of(const Run& run, const Finding& finding);
// As in report.json, a task on more than two hosts belongs to none of them, and this is empty.
std::string_view host_of(const Run& run, const Task& task);
// The other host of a pair; empty for any other task.
std::string_view peer_of(const Run& run, const Task& task);
// The tasks that belong to each host, and last those that belong to none.
std::vector<std::vector<std::size_t>> tasks_of_hosts(const Run& run);
// For each result, the gravest finding that cites it, or null.
std::vector<const Finding*> findings_by_result(const Run& run, const Judgement& judgement);
// How many GPUs there are of each model; "GPU" stands for an unknown one.
std::map<std::string, std::size_t> gpus_by_model(const Inventory& inventory);
// When the run began; nothing if its journal does not say.
std::optional<std::time_t> start_time(const Run& run);

// An object's member, or empty if that is not a string.
std::string text_in(const JsonText& object, const char* key);
// Empty if it is not known.
inline std::string serial_of(const Gpu& gpu) { return text_in(gpu.facts, "serial"); }

// "2026-01-31T12:00:00Z, 64 hosts, 12 min; 70000 of its results count"
std::string summary_of(const Origin& origin);
// Empty unless `report --expect` has replaced the run's own expectations.
std::string second_judgement_of(const Run& run);

}  // namespace shakedown::report
