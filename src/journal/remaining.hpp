#pragma once

#include <cstddef>
#include <vector>

#include "model/run.hpp"

namespace shakedown::journal {

using TaskIndexes = std::vector<std::size_t>;

// False for a task that was never reached, was in flight, or has only a checkpoint.
bool is_finished(const Result& result);

// The unfinished tasks of each step that has some, in the plan's order.
std::vector<TaskIndexes> remaining(const Run& run);

}  // namespace shakedown::journal
