#pragma once

#include <cstddef>
#include <vector>

#include "model/run.hpp"

namespace shakedown::judge {

// What one result or checkpoint of a long task shows by itself, while the run goes on. The task's host stands
// alone, so its parts are each other's only peers, and the cost does not grow with the fleet.
std::vector<Finding> findings_so_far(const Run& run, std::size_t task, const Result& result);

}  // namespace shakedown::judge
