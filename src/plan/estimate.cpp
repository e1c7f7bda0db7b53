#include "plan/estimate.hpp"

#include <algorithm>

#include "model/sites.hpp"

namespace shakedown::plan {
namespace {

// Fitted to runs on one H100.
constexpr Seconds start_of_job{2};
constexpr Seconds usual_step{0.1};
// These tests sample for a set time.
constexpr Seconds full_compute_step{1};
constexpr Seconds collective_step{1.3};
constexpr Seconds mpi_step{0.5};
constexpr Seconds rdma_step{0.3};
constexpr Seconds full_rdma_step{1};
// A guess: it grows with the ranks, and depends on the fabric.
constexpr Seconds nccl_connection{5};

Seconds time_of(const Test& test, Profile profile) {
  if (test.skip) return Seconds{0};
  if (test.duration > Seconds{0}) return test.duration;
  if (test.execution == Execution::worker_per_gpu) return collective_step;
  if (test.execution == Execution::worker_per_end) return test.expected;
  if (test.execution == Execution::ranks) return mpi_step;
  if (test.execution == Execution::worker_per_nic)
    return profile == Profile::full || is_uplink_flow(test) ? full_rdma_step : rdma_step;
  return profile == Profile::full && test.resource == Resource::compute ? full_compute_step : usual_step;
}

// Workers keep their communicator while the suite and the members stay the same.
bool needs_connecting(const Task& task, const Task* previous) {
  const Test& test = *task.test;
  if (test.skip || test.execution != Execution::worker_per_gpu) return false;
  if (task.hosts.size() == 1 && test.gpus.size() == 1) return false;
  return previous == nullptr || previous->test->suite != test.suite || previous->hosts != task.hosts;
}

}  // namespace

Estimate estimate_time(const std::vector<Step>& steps, Profile profile) {
  Estimate estimate{.total = start_of_job};
  const Task* previous = nullptr;
  for (const Step& step : steps) {
    Seconds longest{0};
    for (const Task& task : step) longest = std::max(longest, time_of(*task.test, profile));
    if (needs_connecting(step.front(), previous)) longest += nccl_connection;
    previous = &step.front();
    estimate.steps.push_back(longest);
    estimate.total += longest;
  }
  return estimate;
}

}  // namespace shakedown::plan
