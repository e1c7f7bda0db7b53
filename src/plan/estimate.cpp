#include "plan/estimate.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <string>
#include <utility>

namespace shakedown::plan {
namespace {

// Measured on a host of one GPU.
constexpr Seconds start_and_end_of_job{1};
constexpr Seconds between_steps{0.002};
// The driver starts its GPUs, and makes contexts, one after another.
constexpr Seconds opening_a_gpu{0.2};
// A guess: it grows with the ranks, and depends on the fabric.
constexpr Seconds nccl_connection{5};

// Workers keep their communicator while the suite and the members stay the same.
bool needs_connecting(const Task& task, const Task* previous) {
  const Test& test = *task.test;
  if (test.execution != Execution::worker_per_gpu) return false;
  if (task.hosts.size() == 1 && test.gpus.size() == 1) return false;
  return previous == nullptr || previous->test->suite != test.suite || previous->hosts != task.hosts;
}

// Follows which workers have a host's GPUs open: one for all or one for each, and with which variables.
class GpuWorkers {
 public:
  Seconds time_to_start(const Test& test, const Host& host) {
    if (test.gpus.empty() && test.execution != Execution::worker_per_gpu) return Seconds{0};
    const bool is_one_for_all = host.gpus.size() > 1 && test.execution == Execution::one_worker &&
                                (test.gpus.size() > 1 || test.resource == Resource::pcie);
    const Kind kind{is_one_for_all, test.environment};
    return std::exchange(running_, kind) == kind ? Seconds{0} : opening_a_gpu * host.gpus.size();
  }

 private:
  using Kind = std::pair<bool, std::map<std::string, std::string>>;
  std::optional<Kind> running_;
};

}  // namespace

Estimate estimate_time(const std::vector<Step>& steps, const Inventory& inventory) {
  Estimate estimate{.total = start_and_end_of_job};
  GpuWorkers workers;
  const Task* previous = nullptr;
  for (const Step& step : steps) {
    Seconds took{0};
    const Task* first = nullptr;
    for (const Task& task : step) {
      if (task.test->skip) continue;
      took = std::max({took, task.test->duration, task.test->expected});
      if (first == nullptr) first = &task;
    }
    if (first != nullptr) {
      took += between_steps + workers.time_to_start(*first->test, inventory.hosts.at(first->hosts.front()));
      if (needs_connecting(*first, previous)) took += nccl_connection;
      previous = first;
    }
    estimate.steps.push_back(took);
    estimate.total += took;
  }
  return estimate;
}

}  // namespace shakedown::plan
