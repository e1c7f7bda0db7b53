#include "judge/uplink_flows.hpp"

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <tuple>

#include "model/nic_ends.hpp"

namespace shakedown::judge {
namespace {

constexpr const char* pair_speed_key = "pair_gb_per_s";

// A host, its NIC, and whether the data is in GPU memory.
using EndKey = std::tuple<std::size_t, int, bool>;
EndKey key_of(const NicEnd& end) { return {end.host, end.nic, end.gpu.has_value()}; }

std::map<EndKey, double> best_of_each_end(const Run& run, const Standards& standards) {
  std::map<EndKey, double> best;
  for (const Cohort& cohort : standards.cohorts()) {
    if (cohort.metric.basis != Basis::nic_pair) continue;
    for (const std::size_t task : cohort.tasks) {
      for (const NicEnd& end : nic_ends(run.tasks[task])) {
        double& speed = best[key_of(end)];
        speed = std::max(speed, run.results[task].value);
      }
    }
  }
  return best;
}

std::optional<double> stored_pair_speed(const Run& run, std::size_t flow) {
  if (run.info.joined.empty()) return std::nullopt;
  const Json stored = run.results[flow].details.parse().value(pair_speed_key, Json{});
  return stored.is_number() ? std::optional{stored.get<double>()} : std::nullopt;
}

}  // namespace

std::vector<std::size_t> measured_flows(const Run& run) {
  std::vector<std::size_t> flows;
  for (std::size_t task = 0; task < run.tasks.size(); ++task) {
    if (is_uplink_flow(*run.tasks[task].test) && run.results[task].status == Status::measured)
      flows.push_back(task);
  }
  return flows;
}

std::vector<FlowGroup> group_flows(const Run& run, const Sites& sites) {
  std::map<std::pair<std::size_t, decltype(FlowGroup::sites)>, std::vector<std::size_t>> by_step_and_sites;
  for (const std::size_t flow : measured_flows(run))
    by_step_and_sites[{run.tasks[flow].step, sites.sites_of(run.tasks[flow])}].push_back(flow);
  std::vector<FlowGroup> groups;
  groups.reserve(by_step_and_sites.size());
  for (auto& [key, flows] : by_step_and_sites) groups.push_back({key.second, std::move(flows)});
  return groups;
}

PairSpeeds find_pair_speeds(const Run& run, const Standards& standards) {
  std::map<EndKey, double> best = best_of_each_end(run, standards);
  PairSpeeds speeds;
  for (const std::size_t flow : measured_flows(run)) {
    const std::vector<NicEnd> ends = nic_ends(run.tasks[flow]);
    const double of_slower_end =
        ends.empty() ? 0 : std::min(best[key_of(ends.front())], best[key_of(ends.back())]);
    const double speed = stored_pair_speed(run, flow).value_or(of_slower_end);
    if (speed > 0) speeds.emplace(flow, speed);
  }
  return speeds;
}

void store_pair_speeds(Run& run) {
  if (measured_flows(run).empty()) return;
  const Evidence evidence{run};
  for (const auto& [flow, speed] : find_pair_speeds(run, Standards{evidence})) {
    Json details = run.results[flow].details.parse();
    details[pair_speed_key] = speed;
    run.results[flow].details = details;
  }
}

}  // namespace shakedown::judge
