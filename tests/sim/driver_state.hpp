#pragma once

#include <array>
#include <optional>

#include "gpu/nvml_abi.hpp"
#include "model/readings.hpp"

namespace shakedown::sim {

// What the driver knows of a GPU beyond its links' states and the older counters. The fake NVML answers from
// this. What is absent, this GPU's generation does not have.
struct DriverState {
  int recovery_action = 0;
  std::optional<bool> repair_pending;
  bool sram_threshold_exceeded = false;
  double nvlink_gb_per_s = 0;                   // Of each link.
  std::optional<double> nvlink_bit_error_rate;  // Of link 0; the others have none.
  std::optional<NvlinkFabric> fabric;           // Its cluster is a UUID with dashes, or empty.
  std::optional<RackPlace> place;
  std::optional<C2cLinks> c2c;
  std::array<unsigned, 3> c2c_errors{};  // CRC errors, replays and back-to-back replays, on link 0.
};

DriverState driver_state_of(int gpu);

// The GPU that a handle of the fake NVML stands for.
int index_of(gpu::nvml::Handle handle);

// For the fields that follow from this state; nothing for another.
std::optional<gpu::nvml::Status> read_state_field(int gpu, gpu::nvml::Field& field);

}  // namespace shakedown::sim
