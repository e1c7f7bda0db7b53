#include "judge/slow_ends.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "core/statistics.hpp"
#include "model/route.hpp"

namespace shakedown::judge {
namespace {

struct PairResult {
  std::size_t task;
  Component partner;
  double speed;
};

using ByEnd = std::map<Component, std::vector<PairResult>>;

// Healthy pairs are faster under one leaf than across two. These are the factors that bring each to the
// reference.
std::array<double, 2> levelling_factors(const Run& run,
                                        const std::array<std::vector<std::size_t>, 2>& by_reach,
                                        double reference) {
  std::array factors{1.0, 1.0};
  if (by_reach[0].empty() || by_reach[1].empty()) return factors;
  const PeerLimits limits = peer_limits(Spread::network);
  for (const std::size_t reach : {0U, 1U}) {
    const auto own = find_reference(run, by_reach.at(reach), Spread::network, limits);
    if (own && !own->is_best_of_few)
      factors.at(reach) = std::clamp(reference / own->speed, 1 - limits.warn, 1 / (1 - limits.warn));
  }
  return factors;
}

ByEnd results_by_end(const Run& run, const Sites& sites, const std::vector<std::size_t>& tasks,
                     double reference) {
  std::array<std::vector<std::size_t>, 2> by_reach;
  for (const std::size_t task : tasks)
    by_reach.at(sites.is_across_leaves(run.tasks[task]) ? 1 : 0).push_back(task);
  const std::array<double, 2> factors = levelling_factors(run, by_reach, reference);
  ByEnd by_end;
  for (const std::size_t reach : {0U, 1U}) {
    for (const std::size_t task : by_reach.at(reach)) {
      const std::vector<Component> ends = route_of(run.inventory, run.tasks[task]).ends;
      if (ends.size() != 2) continue;
      const double speed = speed_of(run, task) * factors.at(reach);
      by_end[ends[0]].push_back({task, ends[1], speed});
      by_end[ends[1]].push_back({task, ends[0], speed});
    }
  }
  return by_end;
}

double best_of(const std::vector<PairResult>& results) {
  return std::ranges::max(results, {}, &PairResult::speed).speed;
}

// The upper median, since a partner may have met another bad end.
std::optional<double> speed_without(const std::vector<PairResult>& results, const Component& left_out) {
  std::vector<double> speeds;
  for (const PairResult& result : results) {
    if (result.partner != left_out) speeds.push_back(result.speed);
  }
  std::ranges::sort(speeds);
  return speeds.empty() ? std::nullopt : std::optional{speeds[speeds.size() / 2]};
}

std::optional<SlowEnd> as_slow_end(const ByEnd& by_end, const Component& end, double reference,
                                   double least_shortfall) {
  const std::vector<PairResult>& results = by_end.at(end);
  if (best_of(results) >= reference * (1 - least_shortfall)) return std::nullopt;
  SlowEnd slow;
  std::set<Component> partners;
  std::vector<double> shortfalls;
  for (const PairResult& result : results) {
    const double usual =
        std::min(reference, speed_without(by_end.at(result.partner), end).value_or(reference));
    // A partner that is as slow with everyone says nothing about this end.
    if (usual < reference * (1 - least_shortfall) && result.speed >= usual * (1 - least_shortfall)) continue;
    partners.insert(result.partner);
    shortfalls.push_back(1 - result.speed / usual);
    slow.tasks.push_back(result.task);
  }
  if (partners.size() < 2 || 2 * shortfalls.size() < results.size()) return std::nullopt;
  slow.shortfall = median(shortfalls);
  return slow.shortfall > least_shortfall ? std::optional{std::move(slow)} : std::nullopt;
}

// Under a slow leaf, every end's partners are as slow as itself.
std::optional<SlowEnd> as_slow_leaf(const ByEnd& by_end, const Site& site, double reference,
                                    double least_shortfall) {
  std::vector<double> shortfalls;
  std::set<std::size_t> tasks;
  for (const Component& end : site.ends) {
    if (const auto results = by_end.find(end); results != by_end.end())
      shortfalls.push_back(1 - best_of(results->second) / reference);
  }
  // Even its fastest end must fall short, by more than ends vary.
  if (shortfalls.size() < 2 || median(shortfalls) <= least_shortfall ||
      std::ranges::min(shortfalls) < least_shortfall / 4)
    return std::nullopt;
  for (const Component& end : site.ends) {
    if (!by_end.contains(end)) continue;
    for (const PairResult& result : by_end.at(end)) tasks.insert(result.task);
  }
  if (tasks.size() < 3) return std::nullopt;
  return SlowEnd{{tasks.begin(), tasks.end()}, median(shortfalls)};
}

}  // namespace

std::vector<SlowEnd> find_slow_ends(const Run& run, const Sites& sites,
                                    const std::vector<std::size_t>& pair_tasks, double reference,
                                    double least_shortfall) {
  const ByEnd by_end = results_by_end(run, sites, pair_tasks, reference);
  std::vector<SlowEnd> slow_ends;
  for (const auto& [end, results] : by_end) {
    if (auto slow = as_slow_end(by_end, end, reference, least_shortfall))
      slow_ends.push_back(std::move(*slow));
  }
  for (const Site& site : sites.all()) {
    if (auto slow = as_slow_leaf(by_end, site, reference, least_shortfall))
      slow_ends.push_back(std::move(*slow));
  }
  return slow_ends;
}

}  // namespace shakedown::judge
