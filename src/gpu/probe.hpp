#pragma once

#include "model/discovery.hpp"

namespace shakedown::gpu {

// The GPUs that this process can open. It makes no CUDA context, and so is no user of any GPU.
Probe probe();

}  // namespace shakedown::gpu
