#pragma once

#include <vector>

#include "model/inventory.hpp"

// --gpus. An empty list chooses all.
namespace shakedown::plan {

// The others become withheld GPUs. The chosen ones keep the numbers, cores and NICs of a whole run.
void keep_chosen_gpus(Host& host, const std::vector<int>& chosen);

// Throws UsageError for a number that no host has.
void require_chosen_gpus(const Inventory& inventory, const std::vector<int>& chosen);

}  // namespace shakedown::plan
