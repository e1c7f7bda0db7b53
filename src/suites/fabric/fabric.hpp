#pragma once

#include "core/pairing.hpp"
#include "model/suite.hpp"

namespace shakedown::suites {

Suite nccl_suite();
Suite rails_suite();
Suite network_suite();

namespace fabric {

std::vector<std::size_t> hosts_with_gpus(const Inventory& inventory);
// Rounds of disjoint pairs: three partners for each host, or all of them in the full profile.
std::vector<Pairs> rounds_between(const Inventory& inventory, const std::vector<std::size_t>& hosts,
                                  const Options& options);

Measurement measure_collective(TaskContext& context);

}  // namespace fabric
}  // namespace shakedown::suites
