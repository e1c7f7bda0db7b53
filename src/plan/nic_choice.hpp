#pragma once

#include <map>
#include <string>

#include "model/inventory.hpp"

namespace shakedown::plan {

// Gives each GPU its nearest adapter of the GPUs' fabric, and any more that it drives. A GPU keeps one that
// is down, or that NCCL's `settings` bar, so that it is checked and no other's figure passes for it.
void choose_nics(Host& host, const std::map<std::string, std::string>& settings);

}  // namespace shakedown::plan
