#pragma once

#include <cstddef>
#include <string>

#include "judge/cases.hpp"

namespace shakedown::judge {

// Appends a case for each component that wrong data, crashes and hangs are traced to.
void trace_faults(const Run& run, Cases& cases);

// "wrong data in gpu0_to_gpu1_write_by_sm: ...", for a result with a fault. `others` failed in the same way.
std::string describe_fault(const Test& test, const Result& result, std::size_t others = 0);

}  // namespace shakedown::judge
