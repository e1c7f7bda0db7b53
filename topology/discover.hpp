#pragma once

#include <filesystem>

#include "core/inventory.hpp"

// Both give a host whose GPUs are all still `unseen_gpus`; plan::place joins it with what CUDA sees.
namespace shakedown::topology {

Host discover_this_host();
// From an export by `lstopo FILE.xml`. Throws UsageError.
Host read_topology_file(const std::filesystem::path& path);

}  // namespace shakedown::topology
