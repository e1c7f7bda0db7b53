#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>
#include <vector>

namespace shakedown {

using Pairs = std::vector<std::pair<std::size_t, std::size_t>>;

// Rounds of disjoint pairs among 0..count-1, by the circle method, in which each meets `partners` different
// others, or all of them. An odd count takes one more round, since one sits out of each.
inline std::vector<Pairs> pair_rounds(std::size_t count, std::size_t partners) {
  if (count < 2) return {};
  const std::size_t ring = count - 1 + count % 2;
  std::vector<Pairs> rounds(std::min(ring, std::min(partners, count) + count % 2));
  for (std::size_t round = 0; round < rounds.size(); ++round) {
    if (ring < count) rounds[round].emplace_back(round, ring);
    for (std::size_t step = 1; step <= ring / 2; ++step) {
      rounds[round].emplace_back(std::minmax((round + step) % ring, (round + ring - step) % ring));
    }
  }
  return rounds;
}

}  // namespace shakedown
