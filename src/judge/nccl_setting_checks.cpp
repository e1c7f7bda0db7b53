#include <fmt/core.h>

#include "core/text.hpp"
#include "judge/inspection.hpp"
#include "model/nccl_settings.hpp"

namespace shakedown::judge {
namespace {

using RanksByValue = std::map<std::string, std::vector<const Rank*>>;

std::string describe(const std::string& name, const RanksByValue& by_value, std::size_t all_ranks) {
  std::vector<std::string> settings;
  for (const auto& [value, ranks] : by_value) {
    std::vector<int> numbers;
    for (const Rank* rank : ranks) numbers.push_back(rank->rank);
    settings.push_back(
        fmt::format("{}={} on {}", name, value,
                    ranks.size() == all_ranks ? "every rank" : "rank " + format_ranges(numbers)));
  }
  return join_some(settings);
}

// Returns the place of the finding, if there is one.
std::optional<Component> check_setting(Inspection& inspection, const std::string& name,
                                       const RanksByValue& by_value) {
  const std::size_t all_ranks = inspection.evidence.run.inventory.ranks.size();
  std::set<NcclEffect> effects;
  const std::vector<const Rank*>* rarest = &by_value.begin()->second;
  for (const auto& [value, ranks] : by_value) {
    effects.insert(effect_of_nccl_setting(name, value));
    if (ranks.size() < rarest->size()) rarest = &ranks;
  }
  std::vector<std::string> concerns;
  if (rarest->size() < all_ranks) concerns.emplace_back("differs between ranks");
  if (effects.contains(NcclEffect::turns_transport_off)) concerns.emplace_back("turns a transport off");
  if (effects.contains(NcclEffect::overrides_choice))
    concerns.emplace_back("overrides what NCCL would choose");
  if (concerns.empty() || effects.contains(NcclEffect::none)) return std::nullopt;
  const Component place = rarest->size() == 1 ? whole_host(rarest->front()->host) : whole_run;
  inspection.add(place, Severity::warn, Kind::setup,
                 describe(name, by_value, all_ranks) + ": it " + join(concerns, " and "),
                 "unset it, or set it the same everywhere, before blaming the hardware for NCCL's figures");
  return place;
}

}  // namespace

void inspect_nccl_settings(Inspection& inspection) {
  const Run& run = inspection.evidence.run;
  if (std::none_of(run.tasks.begin(), run.tasks.end(),
                   [](const Task& task) { return task.test->execution == Execution::worker_per_gpu; }))
    return;
  std::map<std::string, RanksByValue> by_name;
  for (const Rank& rank : run.inventory.ranks) {
    for (const auto& [name, value] : rank.settings) by_name[name][value].push_back(&rank);
  }
  const Rule rule{.name = "NCCL settings",
                  .source = "the same on all ranks, and none overrides NCCL",
                  .only_warns = true};
  if (by_name.empty()) inspection.log.mismatches(rule, whole_run, false);
  for (const auto& [name, by_value] : by_name) {
    const std::optional<Component> place = check_setting(inspection, name, by_value);
    inspection.log.mismatches(rule, place.value_or(whole_run), place.has_value());
  }
}

}  // namespace shakedown::judge
