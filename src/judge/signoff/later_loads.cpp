#include "judge/signoff/later_loads.hpp"

#include <algorithm>

#include "judge/uplink_flows.hpp"
#include "model/nic_ends.hpp"

namespace shakedown::judge {

void LaterLoads::add_ends(const PlacedRun& placed, const Task& flow, Ends& ends) {
  for (const NicEnd& end : nic_ends(flow)) ends.emplace(placed.hosts[end.host].id, end.nic, flow.test->bytes);
}

void LaterLoads::add(const PlacedRun& later) {
  if (!later.reach.finished) return;
  Ends ends;
  for (const std::size_t flow : measured_flows(later.run)) add_ends(later, later.run.tasks[flow], ends);
  if (!ends.empty()) runs_.push_back(std::move(ends));
}

std::set<std::size_t> LaterLoads::repeated_flows(const PlacedRun& earlier) const {
  if (runs_.empty()) return {};
  const Run& run = earlier.run;
  std::set<std::size_t> repeated;
  for (const auto& [sites, flows] : group_flows(run, Sites{run.inventory})) {
    Ends ends;
    for (const std::size_t flow : flows) add_ends(earlier, run.tasks[flow], ends);
    const auto has_all = [&](const Ends& later) {
      return std::ranges::all_of(ends, [&](const auto& end) { return later.contains(end); });
    };
    if (std::ranges::any_of(runs_, has_all)) repeated.insert(flows.begin(), flows.end());
  }
  return repeated;
}

}  // namespace shakedown::judge
