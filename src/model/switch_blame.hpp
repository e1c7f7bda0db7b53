#pragma once

#include <set>

#include "model/localize.hpp"
#include "model/sites.hpp"

namespace shakedown {

// localize(), for a run whose fabric may be known. A switch that accounts for the bad routes of several hosts
// is blamed before any of them. `sound` lists the sites that other kinds of result have shown to carry full
// speed.
std::vector<Blame> localize(const std::vector<Observation>& observations, Trouble trouble, const Sites& sites,
                            const std::set<int>& sound = {});

}  // namespace shakedown
