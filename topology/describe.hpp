#pragma once

#include <algorithm>
#include <vector>

#include "model/inventory.hpp"
#include "topology/hwloc_tree.hpp"

namespace shakedown::topology {

// A tree's NUMA nodes, NICs and NVIDIA GPUs. The GPUs are all `unseen_gpus`, since CUDA has not been asked.
Host describe(hwloc_topology_t tree);

bool is_nvidia_gpu(unsigned vendor, unsigned pci_class);
bool is_nic(unsigned pci_class);

template <typename Device>
void number_in_pci_order(std::vector<Device>& devices) {
  std::sort(devices.begin(), devices.end(),
            [](const Device& left, const Device& right) { return pci_before(left.pci, right.pci); });
  for (std::size_t index = 0; index < devices.size(); ++index) devices[index].index = static_cast<int>(index);
}

}  // namespace shakedown::topology
