#pragma once

#include <vector>

#include "model/xid_listener.hpp"

namespace shakedown::gpu {

// A ListenForXids. It needs no privilege, and opens no CUDA context. A GPU that NVML calls lost gives Xid 79.
void listen_for_xids(const std::vector<Gpu>& gpus, const XidListener& listener);

}  // namespace shakedown::gpu
