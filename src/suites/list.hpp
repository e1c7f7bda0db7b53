#pragma once

#include <span>

#include "model/discovery.hpp"
#include "model/suite.hpp"

namespace shakedown::suites {

// Every suite, in the order in which they run.
std::span<const Suite> all();

// Measures a task of any suite.
Measurement measure(TaskContext& context);

// The GPUs that this build and process can use.
Probe probe();

}  // namespace shakedown::suites
