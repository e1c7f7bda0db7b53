#pragma once

#include "run/active_task.hpp"

namespace shakedown::run {

// One result from the members' outcomes. Either all have one, or the task has failed.
Result final_result(const ActiveTask& active, const Inventory& inventory);
// The result at the deadline, naming the phase and those who held the others up.
Result timeout_result(const ActiveTask& active, const Inventory& inventory);
// What to journal for now, from the members' checkpoints.
Result result_so_far(const ActiveTask& active);
// For a task that cannot run. It keeps what a checkpoint from an `earlier` launch holds.
Result skipped_result(const Skip& skip, Result earlier);

}  // namespace shakedown::run
