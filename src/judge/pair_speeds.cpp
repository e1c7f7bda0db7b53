#include "judge/pair_speeds.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <unordered_map>

#include "model/metrics.hpp"
#include "model/nic_ends.hpp"
#include "model/sites.hpp"

namespace shakedown::judge {
namespace {

constexpr const char* stored_speed = "pair_gb_per_s";

auto key_of(const NicEnd& end) { return std::tuple{end.host, end.nic, end.gpu.has_value()}; }

bool times_a_pair(const Test& test) {
  const Metric metric = metric_of(test);
  return metric.basis == Basis::nic_pair && metric.spread != Spread::unjudged;
}

}  // namespace

PairSpeeds::PairSpeeds(const Run& run) : run_{run} {
  std::unordered_map<const Test*, bool> is_pair_test;
  for (std::size_t index = 0; index < run.tasks.size(); ++index) {
    const Task& task = run.tasks[index];
    const Result& result = run.results[index];
    if (task.test->nics.empty() || result.status != Status::measured || result.reduced) continue;
    const auto [known, is_new] = is_pair_test.try_emplace(task.test.get());
    if (is_new) known->second = times_a_pair(*task.test);
    if (!known->second) continue;
    for (const NicEnd& end : nic_ends(task)) {
      double& best = best_[key_of(end)];
      best = std::max(best, result.value);
    }
  }
}

double PairSpeeds::of_flow(std::size_t task) const {
  if (!run_.info.joined.empty()) {
    const Json stored = run_.results[task].details.parse().value(stored_speed, Json{});
    if (stored.is_number()) return stored.get<double>();
  }
  const auto best_of = [&](const NicEnd& end) {
    const auto best = best_.find(key_of(end));
    return best == best_.end() ? 0 : best->second;
  };
  const std::vector<NicEnd> ends = nic_ends(run_.tasks[task]);
  return ends.empty() ? 0 : std::min(best_of(ends.front()), best_of(ends.back()));
}

void store_pair_speeds(Run& run) {
  const PairSpeeds speeds{run};
  for (std::size_t task = 0; task < run.tasks.size(); ++task) {
    Result& result = run.results[task];
    if (!is_uplink_flow(*run.tasks[task].test) || result.status != Status::measured) continue;
    const double speed = speeds.of_flow(task);
    if (speed <= 0) continue;
    Json details = result.details.parse();
    details[stored_speed] = speed;
    result.details = details;
  }
}

}  // namespace shakedown::judge
