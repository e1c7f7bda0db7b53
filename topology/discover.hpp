#pragma once

#include "model/inventory.hpp"

namespace shakedown::topology {

// Its GPUs are all still `unseen_gpus`; plan::place joins them with what CUDA sees.
Host discover_this_host();

}  // namespace shakedown::topology
