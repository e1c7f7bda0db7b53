#pragma once

#include <filesystem>

#include "model/inventory.hpp"

namespace shakedown::topology {

// From an export by `lstopo FILE.xml`, with every GPU among `unseen_gpus`. Throws UsageError.
Host read_topology_file(const std::filesystem::path& path);

}  // namespace shakedown::topology
