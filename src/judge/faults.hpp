#pragma once

#include "judge/cases.hpp"

namespace shakedown::judge {

// Appends a case for each component that wrong data, crashes and hangs are traced to.
void trace_faults(const Run& run, Cases& cases);

}  // namespace shakedown::judge
