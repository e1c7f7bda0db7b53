#pragma once

#include <map>
#include <memory>
#include <set>

#include "model/options.hpp"
#include "model/task.hpp"
#include "suites/rdma/ports.hpp"

namespace shakedown::suites::raw_rdma {

// `uplinks` is written by the first end alone, beside many other flows.
enum class Traffic { write, both_ways, latency, uplinks };
constexpr auto names_of(Traffic) { return std::array{"write", "both_ways", "latency", "uplinks"}; }

// A test is this many samples, each a burst of writes.
inline constexpr std::size_t bursts = 9;
Seconds burst_time(Traffic traffic, const Options& options);

// One member of a test.
struct End {
  std::size_t host = 0;
  const Adapter* adapter = nullptr;
  const Gpu* gpu = nullptr;  // Null for host memory.
};

// What a member needs to open its adapter. A test's params list one as "ends" for each of Test::nics.
Json describe_end(const Adapter& adapter);

// Makes tasks. Those that are alike share one Test, which keeps a fleet's plan small.
class TaskMaker {
 public:
  explicit TaskMaker(const Options& options) : options_{options} {}

  // With one end, a loopback. An adapter that is left out makes it a task that is not run.
  Task task(Traffic traffic, const std::vector<End>& ends);
  Task not_applicable(std::size_t host, const std::string& name, const std::string& reason);

 private:
  Test make_test(Traffic traffic, const std::vector<End>& ends, const char* reach) const;

  const Options& options_;
  std::map<std::string, std::shared_ptr<const Test>> tests_;
};

// Sorts tasks into as few steps as it can, so that no two in a step compete for anything but the fabric.
class Waves {
 public:
  void add(Task task, Traffic traffic, const std::vector<End>& ends);
  void move_to(std::vector<Step>& steps);

 private:
  using Need = std::pair<std::size_t, std::string>;  // Of a host.

  std::vector<Step> steps_;
  std::vector<std::set<Need>> taken_;
};

}  // namespace shakedown::suites::raw_rdma
