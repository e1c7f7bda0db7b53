#pragma once

#include "model/suite.hpp"

namespace shakedown::suites {

Suite screen_suite();

}  // namespace shakedown::suites

namespace shakedown::screen {

constexpr unsigned steps_for(Profile profile) { return profile == Profile::full ? 1U << 19U : 1U << 15U; }
// How often each pattern is written and checked.
constexpr int laps_for(Profile profile) { return profile == Profile::full ? 8 : 1; }

Measurement measure(TaskContext& context);

}  // namespace shakedown::screen
