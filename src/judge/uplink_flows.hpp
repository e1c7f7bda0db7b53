#pragma once

#include <cstddef>
#include <optional>
#include <unordered_map>
#include <utility>
#include <vector>

#include "judge/standards.hpp"

// The flows that a run sent over the leaves' uplinks, and the speed that each is held to.
namespace shakedown::judge {

std::vector<std::size_t> measured_flows(const Run& run);

// The measured flows from one site to another in one step.
struct FlowGroup {
  std::optional<std::pair<int, int>> sites;  // Nothing for the flows whose sites are unknown.
  std::vector<std::size_t> tasks;
};

// In the order of their steps.
std::vector<FlowGroup> group_flows(const Run& run, const Sites& sites);

// For each measured flow, what its slower NIC carried with its best partner, in GB/s. A flow is left out if
// either of its NICs has had no partner.
using PairSpeeds = std::unordered_map<std::size_t, double>;
PairSpeeds find_pair_speeds(const Run& run, const Standards& standards);

// Writes each flow's pair speed into its result. A sign-off then holds an old flow to what its NICs could
// carry at the time, though one has since been mended or replaced.
void store_pair_speeds(Run& run);

}  // namespace shakedown::judge
