#include "judge/signoff/later_loads.hpp"

#include <algorithm>
#include <map>

#include "model/nic_ends.hpp"
#include "model/sites.hpp"

namespace shakedown::judge {
namespace {

bool is_measured_flow(const Run& run, std::size_t task) {
  return is_uplink_flow(*run.tasks[task].test) && run.results[task].status == Status::measured;
}

}  // namespace

void LaterLoads::add_ends(const PlacedRun& placed, const Task& flow, Ends& ends) {
  for (const NicEnd& end : nic_ends(flow)) ends.emplace(placed.hosts[end.host].id, end.nic, flow.test->bytes);
}

void LaterLoads::add(const PlacedRun& later) {
  if (!later.reach.finished) return;
  Ends ends;
  for (std::size_t task = 0; task < later.run.tasks.size(); ++task) {
    if (is_measured_flow(later.run, task)) add_ends(later, later.run.tasks[task], ends);
  }
  if (!ends.empty()) runs_.push_back(std::move(ends));
}

std::set<std::size_t> LaterLoads::repeated_flows(const PlacedRun& earlier) const {
  if (runs_.empty()) return {};
  const Run& run = earlier.run;
  const Sites sites{run.inventory};
  std::map<std::pair<std::size_t, std::optional<std::pair<int, int>>>, std::vector<std::size_t>> loads;
  for (std::size_t task = 0; task < run.tasks.size(); ++task) {
    if (is_measured_flow(run, task))
      loads[{run.tasks[task].step, sites.sites_of(run.tasks[task])}].push_back(task);
  }
  std::set<std::size_t> repeated;
  for (const auto& [step_and_sites, flows] : loads) {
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
