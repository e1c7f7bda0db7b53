#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "model/run.hpp"
#include "plan/ordered_host.hpp"

// HGX H100 fleets in memory, measured at published figures. The speeds owe nothing to the judge's own tables.
namespace shakedown::fleets {

// Changes a healthy result. The task has its step and its `retest_of`.
using Fault = std::function<void(const Run& run, const Task& task, Result& result)>;

// Changes the results of tasks that ran at the same time, after their faults.
using Contention = std::function<void(const Run& run, std::span<const Task> step, std::span<Result> results)>;

struct Fleet {
  Fleet(int hosts, int gpus, std::vector<std::string> suites = {}, std::string filter = "");
  Fleet(int hosts, const plan::HostOrder& host, Options chosen);

  // Plans the suites and measures every task, retests too.
  Run run() const;

  Inventory inventory;
  Options options;
  std::string order = "{}";  // The expectation file.
  std::vector<Fault> faults;
  Contention contention;
  double noise = 0.01;    // Of each sample.
  double spread = 0.005;  // Of each part's lasting offset.
  unsigned seed = 1;
};

using Filter = std::function<bool(const Task& task)>;

Fault slow(Filter is_affected, double share);
Fault broken(Filter is_affected, Kind kind);

// The tasks that use a GPU's memory, arithmetic, PCIe link or NVLinks, or its NIC.
Filter through(std::size_t host, int gpu, Resource resource);
// GPU i has NIC i. The tasks that use that NIC; its cable; and the PCIe path between the two.
Filter through_adapter(std::size_t host, int nic);
Filter through_cable(std::size_t host, int nic);
Filter through_gpudirect(std::size_t host, int gpu);
Filter between(std::size_t first, std::size_t second);
// The tasks that have hosts both inside and outside the set.
Filter leaving(std::set<std::size_t> hosts);
Filter of_metric(std::string prefix);

// "node2 gpu1 slow", "node1-node3 slow", "rail rail2 slow" or "node4 crash", for each finding of the
// severity.
std::set<std::string> findings_of(const Run& run, const Judgement& judgement,
                                  Severity severity = Severity::fail);
// A letter for each host: P, F or I.
std::string verdicts_of(const Judgement& judgement);

}  // namespace shakedown::fleets
