#pragma once

#include <vector>

#include "run/active_task.hpp"

namespace shakedown::run {

// Whether a member's library has named a wrong set-up.
bool has_setup_problem(const ActiveTask& active);

// One warning for each such cause in a step, however many members meet it, unless the run already has one.
std::vector<Finding> new_setup_notes(const std::vector<ActiveTask>& step, const Run& run);

}  // namespace shakedown::run
