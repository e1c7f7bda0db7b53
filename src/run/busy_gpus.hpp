#pragma once

#include "model/inventory.hpp"
#include "run/quarantine.hpp"

namespace shakedown::run {

// Keeps every task off the GPUs that another process had open at the start, and off those that share a PCIe
// switch with one: a test there would slow that process down, and be slowed by it.
void leave_busy_gpus_alone(const Inventory& inventory, Quarantine& quarantine);

}  // namespace shakedown::run
