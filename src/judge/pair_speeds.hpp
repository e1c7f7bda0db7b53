#pragma once

#include <cstddef>
#include <map>
#include <tuple>

#include "model/run.hpp"

namespace shakedown::judge {

// What each NIC of a run carried with its best partner, which is what its flow over the uplinks is held to.
class PairSpeeds {
 public:
  explicit PairSpeeds(const Run& run);

  // That of the flow's slower NIC, in GB/s; 0 if either has had no partner.
  double of_flow(std::size_t task) const;

 private:
  const Run& run_;
  std::map<std::tuple<std::size_t, int, bool>, double> best_;  // By host, NIC, and whether from GPU memory.
};

// Writes each flow's pair speed into its result. A sign-off then holds an old flow to what its NICs could
// carry at the time, though one has since been mended or replaced.
void store_pair_speeds(Run& run);

}  // namespace shakedown::judge
