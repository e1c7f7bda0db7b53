#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/json_text.hpp"
#include "core/units.hpp"

namespace shakedown {

enum class Status { measured, failed, timed_out, not_run, not_applicable };

// Which processes carry out a test.
enum class Execution {
  one_worker,      // It opens every GPU of the test.
  worker_per_gpu,  // On each host of the task; they meet through TaskContext::all_gather.
  ranks,           // One rank on each of two hosts, through MPI.
  worker_per_nic,  // See model/nic_ends.hpp. They too meet through TaskContext::all_gather.
  worker_per_end,  // The worker of the test's first GPU on the first host, and of its second on the second.
};

// What limits a test's speed. The judge takes floors and likely causes from it.
enum class Resource { none, pcie, hbm, peer_link, nic, network, host_memory, compute };

// Whether a test's speed is judged, and which of the order's limits apply. Wrong data always fails.
enum class Tolerance {
  unjudged,
  advisory,  // Only warns.
  link,
  compute,
};

// A value's place in a table of the reports, which need to know nothing else about its suite.
struct Cell {
  std::string table;
  std::string row;
  std::string column;
};

// Known when planning: the test will not run.
struct Skip {
  Status status = Status::not_run;
  std::string reason;
};

// One measurement, described apart from any host so that like hosts share it.
struct Test {
  std::string suite;  // The planner fills this in.
  std::string name;   // Unique among a host's tests, or a host pair's.
  std::string unit;
  bool lower_is_better = false;

  Execution execution = Execution::one_worker;
  // The GPUs it opens, by index. With worker_per_gpu, none means all of each host's.
  std::vector<int> gpus;
  // With worker_per_nic: the NICs that it drives, by index.
  std::vector<int> nics;
  // Without GPUs: the NUMA node whose cores it runs on.
  std::optional<int> cpu_numa;
  // Whether it still runs, on the rest, once some of its GPUs or hosts are known to be bad.
  bool elastic = false;
  // How long it runs by design. Such a test renews its deadline with each checkpoint.
  Seconds duration{0};
  // How long it should take otherwise, with its worker running. Zero leaves that to plan/estimate.cpp.
  Seconds expected{0};
  std::optional<Skip> skip;
  // Variables that its workers start with, for libraries that read them once. One that the user set keeps the
  // user's value. A worker serves only tests with the same map, so such a test may also call setenv.
  std::map<std::string, std::string> environment;

  // Who could be to blame, likeliest first. The planner defaults it to `gpus`, or else `cpu_numa`.
  std::vector<std::string> parts;
  // Its kind, such as "copy/cpu_to_gpu/dma/local". model/metrics.hpp says what each kind is held to. Stored
  // files call it `like`, and expectation files match on it.
  std::string metric;
  Resource resource = Resource::none;
  Tolerance tolerance = Tolerance::unjudged;
  Bytes bytes = 0;  // Of one transfer, where that applies.

  // The other tests of its step use none of its links or memory, so it means the same when it runs alone.
  bool shares_nothing = false;

  Cell cell;
  JsonText params;  // The suite's own.
};

// A test on particular hosts.
struct Task {
  std::shared_ptr<const Test> test;
  std::vector<std::size_t> hosts;  // Indexes into Inventory::hosts.
  std::optional<std::size_t> retest_of;
  std::size_t step = 0;  // Tasks with the same number ran at the same time. The journal fills it in.
};

// Tasks that run at the same time.
using Step = std::vector<Task>;

}  // namespace shakedown
