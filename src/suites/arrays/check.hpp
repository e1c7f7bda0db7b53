#pragma once

#include "suites/arrays/problem.hpp"
#include "suites/compute/output.hpp"

namespace shakedown::suites::arrays {

// Checks every element of an output, directly or through a random projection, and throws WrongData. The
// reference comes from the seed by plain loops, so it shares no code or memory with what it checks.
compute::Accuracy check(const Problem& problem, const compute::Output& output, compute::Cores& cores);

}  // namespace shakedown::suites::arrays
