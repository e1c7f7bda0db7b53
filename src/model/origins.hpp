#pragma once

#include <cstddef>

#include "model/run.hpp"

namespace shakedown {

// The run that a sign-off took a task from. Null in any other run, and for a task that the sign-off finds
// owing.
inline const Origin* origin_of(const Run& run, std::size_t task) {
  for (const Origin& origin : run.info.joined) {
    if (task >= origin.first_task && task - origin.first_task < origin.task_count) return &origin;
  }
  return nullptr;
}

}  // namespace shakedown
