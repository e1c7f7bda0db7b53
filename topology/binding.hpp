#pragma once

#include "model/inventory.hpp"

namespace shakedown::topology {

// This process's CPU mask, as the kernel reports it.
Cpus current_cpus();
// Binds this process's CPUs and memory, and returns the mask that it really got.
Cpus bind_process(const Binding& binding);

}  // namespace shakedown::topology
