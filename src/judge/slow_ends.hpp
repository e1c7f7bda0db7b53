#pragma once

#include <vector>

#include "judge/peers.hpp"
#include "model/sites.hpp"

namespace shakedown::judge {

// The results of one host or NIC that is slower with every partner than those partners are with others, or of
// a leaf under which nearly all are slow.
struct SlowEnd {
  std::vector<std::size_t> tasks;
  double shortfall = 0;
};

// Paths differ more than their ends do, so this finds an end that is too little slow to show on any one path.
std::vector<SlowEnd> find_slow_ends(const Run& run, const Sites& sites,
                                    const std::vector<std::size_t>& pair_tasks, double reference,
                                    double least_shortfall);

}  // namespace shakedown::judge
