#pragma once

#include "core/inventory.hpp"
#include "topology/hwloc_tree.hpp"

namespace shakedown::topology {

// A tree's NUMA nodes, NICs and NVIDIA GPUs. The GPUs are all `unseen_gpus`, since CUDA has not been asked.
Host describe(hwloc_topology_t tree);

bool is_nvidia_gpu(unsigned vendor, unsigned pci_class);
bool is_nic(unsigned pci_class);

}  // namespace shakedown::topology
