#pragma once

#include <optional>

#include "tests/sim/machine.hpp"

// Hosts whose GPUs meet in the NVLink switches of a rack.
namespace shakedown::sim {

// Both give nothing on a platform without such racks.
std::optional<RackPlace> place_in_rack(const Part& gpu);
// With `healthy` as the rest of the reading.
std::optional<NvlinkFabric> fabric_in_rack(const Part& gpu, NvlinkFabric healthy = {});

bool has_joined_a_domain(const Part& gpu);
bool share_a_domain(const Part& gpu, const Part& other);

}  // namespace shakedown::sim
