#pragma once

#include <vector>

#include "model/sites.hpp"

namespace shakedown::judge {

// For each task, whether it went between two leaves while another pair of hosts used the uplinks of either.
// Hashed or static routes put two such flows on one link by chance, and halve both on a healthy fabric.
std::vector<bool> find_crowded(const Run& run, const Sites& sites);

// Whether no other hosts ran anything in the task's step. Where the fabric is unknown, only that rules a
// crowd out.
bool ran_alone(const Run& run, std::size_t task);

}  // namespace shakedown::judge
