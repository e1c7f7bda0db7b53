#pragma once

#include <string>

#include "model/run.hpp"

namespace shakedown::judge {

// An expectation file that holds later runs to this one's counts, link states and speeds. Throws UsageError
// unless the run passed.
std::string baseline_from(const Run& run);

}  // namespace shakedown::judge
