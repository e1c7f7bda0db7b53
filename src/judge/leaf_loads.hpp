#pragma once

#include <vector>

#include "judge/standards.hpp"

namespace shakedown::judge {

// The flows from one leaf to another in one step.
struct LeafLoad {
  int from = 0;  // Sites.
  int to = 0;
  std::vector<std::size_t> tasks;
  double sum = 0;  // In GB/s.
  // What the same NICs carried in pairs, and no more than the uplinks in the dump can. A slow NIC lowers both
  // figures.
  double expected = 0;
  double nominal = 0;            // What would be expected if none of its NICs were slower than most.
  std::vector<int> filled;       // Those of the two sites whose uplinks the NICs could fill.
  bool is_uneven = false;        // Some flows got far less than others.
  std::optional<double> repeat;  // Its share when it was measured again.

  double share() const { return sum / expected; }
  double best_share() const { return std::max(share(), repeat.value_or(0)); }
};

std::vector<LeafLoad> find_leaf_loads(const Run& run, const Standards& standards);

}  // namespace shakedown::judge
