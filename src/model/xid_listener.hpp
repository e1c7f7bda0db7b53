#pragma once

#include <functional>

#include "model/run.hpp"

namespace shakedown {

// Whoever is told of the Xids that NVML delivers.
struct XidListener {
  std::function<void(XidWatch)> on_start;  // Once, with the GPUs that are covered, or why some are not.
  std::function<void(Xid)> on_xid;
  std::function<bool()> should_stop;
};

// Returns once the listener says to stop, and has been told of all that happened until then.
using ListenForXids = void (*)(const std::vector<Gpu>& gpus, const XidListener& listener);

}  // namespace shakedown
