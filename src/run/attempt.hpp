#pragma once

#include <functional>

#include "model/run.hpp"
#include "model/suite.hpp"

namespace shakedown::run {

Result to_result(const Measurement& measurement);

// Runs one member's share of a task and returns its "done" message. No exception gets out.
Json attempt(const std::function<Measurement()>& measure);

}  // namespace shakedown::run
