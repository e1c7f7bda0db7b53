#pragma once

#include <cstddef>
#include <vector>

#include "model/component.hpp"

namespace shakedown {

// Whether the task copies between a GPU of one host and a GPU of another, over NVLink.
inline bool is_between_trays(const Task& task) {
  return task.test->execution == Execution::worker_per_end && task.hosts.size() == 2;
}

// The GPUs of a task that has a worker for each end, in member order. A task on one host has both ends there.
inline std::vector<Component> gpu_ends(const Task& task) {
  std::vector<Component> ends;
  for (const int gpu : task.test->gpus)
    ends.push_back(part_of(task.hosts[ends.size() % task.hosts.size()], ComponentKind::gpu, gpu));
  return ends;
}

// Of a task between trays.
inline Component gpu_end_on(const Task& task, std::size_t host) {
  return gpu_ends(task).at(host == task.hosts.front() ? 0 : 1);
}

}  // namespace shakedown
