#pragma once

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <ostream>
#include <set>
#include <string>
#include <vector>

#include "model/names.hpp"
#include "model/run.hpp"

// What the exports of the arrays, events and speedup suites share.
//
// The tools that they stand in for know one device, so a benchmark's first GPU or NUMA node has the tool's
// own name, which existing scripts look for, and the others have their host and part added to it.
namespace shakedown::report {

// One result of a suite, as first measured.
struct Entry {
  const Test& test;
  const Result& result;
  std::string host;
  std::string part;
  Json params;
  Json details;

  bool on_gpu() const { return !test.gpus.empty(); }
  bool measured() const { return result.status == Status::measured && !result.samples_s.empty(); }
  std::string failure() const { return fmt::format("{}: {}", name_of(result.status), result.reason); }
  std::string described_failure() const { return fmt::format("{} on {}: {}", test.name, host, failure()); }
};

// GPUs come before CPUs.
inline std::vector<Entry> entries_of(const Run& run, std::string_view suite) {
  std::vector<Entry> entries;
  for (const bool on_gpu : {true, false}) {
    for (std::size_t index = 0; index < run.tasks.size(); ++index) {
      const Task& task = run.tasks[index];
      const Test& test = *task.test;
      if (test.suite != suite || task.retest_of || test.params.empty() || test.gpus.empty() == on_gpu)
        continue;
      const Result& result = run.results.at(index);
      entries.push_back({test, result, run.inventory.hosts.at(task.hosts.at(0)).name,
                         on_gpu ? gpu_part(test.gpus.front()) : numa_part(test.cpu_numa.value_or(0)),
                         test.params.parse(), result.details.parse()});
    }
  }
  return entries;
}

// A result that was not measured takes its name too, so that another device's figure cannot stand in for it.
class Names {
 public:
  std::string unique(const std::string& name, const Entry& entry, char separator, const char* end = "") {
    if (taken_.insert(name).second) return name + end;
    return fmt::format("{1}{0}{2}{0}{3}{4}", separator, name, entry.host, entry.part, end);
  }

 private:
  std::set<std::string> taken_;
};

inline Host first_host(const Run& run) {
  return run.inventory.hosts.empty() ? Host{} : run.inventory.hosts.front();
}

inline Json provenance(const Run& run, const Judgement& judgement) {
  return {
      {"tool", "shakedown"}, {"source", name_of(run.info.source)}, {"verdict", name_of(judgement.verdict)}};
}

inline void write_indented(std::ostream& out, const Json& document) {
  out << document.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

}  // namespace shakedown::report
