#pragma once

#include "model/readings.hpp"

namespace shakedown::judge {

struct GpuInspection;

// Holds a GPU on a Grace superchip to its C2C links and their counters, in place of the PCIe rules.
void inspect_c2c(const GpuInspection& at, const C2cLinks& expected);

}  // namespace shakedown::judge
