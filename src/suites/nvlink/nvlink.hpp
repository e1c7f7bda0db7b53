#pragma once

#include "model/suite.hpp"

namespace shakedown::suites {

Suite nvlink_suite();

namespace nvlink {

// Each GPU's copies are sampled for at least this many batches of this length. That is long enough for the
// pairs of a step, which start together, to load the switches together.
inline constexpr std::size_t least_batches = 10;
inline constexpr Seconds batch_time{0.005};

Measurement measure(TaskContext& context);

}  // namespace nvlink
}  // namespace shakedown::suites
