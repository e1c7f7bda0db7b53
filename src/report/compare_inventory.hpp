#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "report/compare.hpp"

namespace shakedown::report {

// For each host of `own`, its index in `other` if it is there. Hosts are matched by name. Two inventories of
// one host each are matched regardless: many logs name no host.
using Counterparts = std::vector<std::optional<std::size_t>>;
Counterparts counterparts_of(const Inventory& own, const Inventory& other);

// Adds the GPUs and versions that changed, and the hosts that either run lacks.
void compare_inventories(const Inventory& before, const Counterparts& in_new, const Inventory& after,
                         const Counterparts& in_old, Comparison& comparison);

}  // namespace shakedown::report
