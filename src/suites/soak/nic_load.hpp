#pragma once

#include "model/suite.hpp"

// The soak's load on the network. A host's NICs write to each other through the switches, so its soak depends
// on no other host.
namespace shakedown::suites::soak {

Step plan_nic_loads(const Inventory& inventory, const std::vector<std::size_t>& hosts,
                    const Options& options);
Measurement measure_nics(TaskContext& context);

}  // namespace shakedown::suites::soak
