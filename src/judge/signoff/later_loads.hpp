#pragma once

#include <cstddef>
#include <set>
#include <tuple>
#include <vector>

#include "judge/signoff/later_results.hpp"

namespace shakedown::judge {

// The NICs with which each later run has loaded the leaves' uplinks. Only the sum of the flows from one leaf
// to another means anything, so they stand together or go together.
class LaterLoads {
 public:
  // A run that was cut short adds nothing.
  void add(const PlacedRun& later);

  // The measured flows of each load whose NICs have all been in the loads of one later run, with any
  // partners.
  std::set<std::size_t> repeated_flows(const PlacedRun& earlier) const;

 private:
  using Ends = std::set<std::tuple<std::size_t, int, Bytes>>;  // A host's id, its NIC, and the size written.

  static void add_ends(const PlacedRun& placed, const Task& flow, Ends& ends);

  std::vector<Ends> runs_;
};

}  // namespace shakedown::judge
