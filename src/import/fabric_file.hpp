#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "core/error.hpp"
#include "model/fabric.hpp"

// Reading what describes a fabric, and finding a run's hosts in it. docs/fabric.md states the limits.
namespace shakedown::logs {

// Within these, a fabric fits one line of the journal.
inline constexpr Bytes largest_fabric_file = 128 * MiB;
inline constexpr std::size_t most_fabric_lines = 2'000'000;
inline constexpr std::size_t most_switches = 8192;
inline constexpr std::size_t most_adapters = 65'536;
inline constexpr std::size_t most_cables = 196'608;
inline constexpr std::size_t longest_fabric_name = 64;  // That of a host name, and of a node description.

// A dump of ibnetdiscover, topology.conf or the output of `scontrol show topology`, known by its content.
// Throws UsageError, naming the file and the line.
Fabric read_fabric(std::string_view file, std::string_view bytes);

enum class FabricFile { none, dump, slurm, guid_list };
// What the start of a file looks like.
FabricFile recognise_fabric_file(std::string_view bytes);

// Gives adapters the host names in SuperBench's list of GUIDs, which are those inside virtual machines.
void name_adapters(Fabric& fabric, std::string_view file, std::string_view bytes);

// From the hosts' SLURM_TOPOLOGY_ADDR. Nothing if none of them names a switch.
std::optional<Fabric> fabric_from_addresses(const std::vector<Host>& hosts);

// These set Adapter::host, and return how many of the hosts they found.
std::size_t join_by_name(Fabric& fabric, const std::vector<Host>& hosts);
// A dump is joined by GUID, and Slurm's view by name.
std::size_t join_to_run(Fabric& fabric, const std::vector<Host>& hosts);

// The fabric's host names, in natural order.
std::vector<std::string> host_names_in(const Fabric& fabric);
// Those that a plan may stand on: the hosts with the usual number of adapters.
std::vector<std::string> usual_hosts_in(const Fabric& fabric);
// Imagined hosts have no GUIDs. They are joined by name, with their RDMA NICs as the adapters in order.
void join_to_plan(Fabric& fabric, const std::vector<Host>& hosts);

// What the readers share. `text` is plain.
Fabric read_dump(std::string_view file, std::string_view text);
Fabric read_slurm_topology(std::string_view file, std::string_view text);
UsageError bad_line(std::string_view file, std::size_t line, std::string_view cause, const std::string& fix);
// Tells leaves from the tiers above, and turns each cable between switches to lead upwards.
void assign_levels(Fabric& fabric);

}  // namespace shakedown::logs
