#pragma once

#include "judge/capacities.hpp"
#include "model/nic_ends.hpp"

namespace shakedown::judge {

// What one NIC should carry from host or GPU memory: its port's rate, unless PCIe is narrower.
std::optional<Capacity> capacity_of(const Evidence& evidence, const NicEnd& end);

// What makes two such ends unlike, apart from that.
std::string traits_of(const Inventory& inventory, const NicEnd& end);

}  // namespace shakedown::judge
