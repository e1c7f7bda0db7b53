#pragma once

#include <vector>

#include "core/inventory.hpp"
#include "core/readings.hpp"

// Read from sysfs, with no root.
namespace shakedown::topology {

// Every link that can be read, from the root port down to the device.
std::vector<PcieHop> read_pcie_hops(const PciDevice& device);

NicState read_nic_state(const Nic& nic);

}  // namespace shakedown::topology
