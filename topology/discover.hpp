#pragma once

#include "model/inventory.hpp"

namespace shakedown::topology {

// Its GPUs are all still `unseen_gpus`; plan::place joins them with what CUDA sees.
// It does not touch the GPU driver, so only CUDA_VISIBLE_DEVICES marks any as withheld.
Host discover_this_host();

// Whether the driver has this GPU, but a container or a device cgroup keeps this job from its device file.
// It takes the driver's lock, which a bad GPU can hold for ever: call it only in a worker.
bool is_withheld(const std::string& pci);

}  // namespace shakedown::topology
