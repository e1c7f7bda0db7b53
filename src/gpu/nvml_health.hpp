#pragma once

#include <optional>

#include "gpu/nvml_abi.hpp"
#include "model/readings.hpp"

// The readings that only newer drivers and GPUs give. What is not given stays absent.
namespace shakedown::gpu::nvml {

// The recovery action, pending repairs and the SRAM threshold.
void read_repairs(Handle gpu, GpuState& state);
// The links, and their error counters.
void read_c2c(Handle gpu, GpuState& state);
// Nothing for a GPU that needs no fabric manager.
std::optional<NvlinkFabric> read_fabric(Handle gpu);
// Nothing outside a rack.
std::optional<RackPlace> read_place(Handle gpu);

}  // namespace shakedown::gpu::nvml
