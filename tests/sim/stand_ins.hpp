#pragma once

#include "core/units.hpp"

// Small buffers that stand in for large ones: their bytes are moved, and the large ones' time is charged.
namespace shakedown::sim {

void set_scale(const void* buffer, Bytes size, double scale);
// Call when memory is freed, since its address will be used again.
void forget_scales(const void* memory, Bytes size);
// 1 for memory that stands for itself.
double scale_of(const void* memory);

}  // namespace shakedown::sim
