#include "run/quarantine.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/is_soak.hpp"
#include "model/suspects.hpp"

namespace shakedown::run {
namespace {

Suspect suspect_of(const Component& component) { return {component.host, label_of(component)}; }

// A task's host and GPUs, whichever way its data goes.
std::pair<std::size_t, std::set<int>> gpus_of(const Task& task) {
  return {task.hosts.front(), {task.test->gpus.begin(), task.test->gpus.end()}};
}

bool is_pair_in_a_host(const Task& task) {
  return task.test->execution == Execution::one_worker && task.test->gpus.size() == 2;
}

}  // namespace

void Quarantine::learn(const Task& task, const Result& result) {
  if (!result.fault) return;
  const std::string reason = fmt::format("{} in {}",
                                         result.fault == Kind::hang    ? "hung"
                                         : result.fault == Kind::crash ? "crashed"
                                                                       : "gave wrong data",
                                         task.test->name);
  const std::vector<Component> suspects = suspects_of(task, result);
  const bool is_collective = task.test->execution == Execution::worker_per_gpu && task.test->elastic;
  if (suspects.size() == 1) {
    // One crash may be a single test's doing, and costs little to try again, except in a collective.
    const bool may_try_again = result.fault == Kind::crash && task.test->execution == Execution::one_worker;
    if (!may_try_again || ++crashes_[suspects.front()] >= 2)
      leave_out(suspects.front(), *result.fault, false, reason);
    return;
  }
  // Their other tests would each cost a deadline, and could not tell the two apart.
  if (result.fault == Kind::hang && is_pair_in_a_host(task)) hung_pairs_.try_emplace(gpus_of(task), reason);
  if (suspects.size() == 2) {
    for (const Component& suspect : suspects) {
      if (is_common_to_failures(suspect, suspects))
        leave_out(suspect, *result.fault, is_collective, reason + " and with another partner");
    }
  }
  if (!is_collective) return;
  // Until retests find the GPU, its host would spoil the other hosts' collectives.
  if (task.hosts.size() == 1) spoils_other_hosts_.try_emplace(task.hosts.front(), reason);
  const bool has_culprit =
      std::ranges::any_of(suspects, [&](const Component& one) { return is_left_out(one); });
  if (result.fault != Kind::corrupt && !has_culprit)
    jammed_.try_emplace(task.hosts, "a collective on the same GPUs " + reason);
}

// The judge's own routine decides, from the failures of this part that no other culprit accounts for.
bool Quarantine::is_common_to_failures(const Component& suspect, const std::vector<Component>& route) {
  std::vector<Observation>& failures = failures_[suspect];
  failures.push_back({route, true});
  std::erase_if(failures, [&](const Observation& failure) {
    return std::ranges::any_of(failure.route, [&](const Component& one) { return is_left_out(one); });
  });
  return std::ranges::any_of(localize(failures, Trouble::fault), [&](const Blame& blame) {
    return blame.shape == Blame::Shape::part && blame.components.front() == suspect;
  });
}

// Wrong data costs other tests no time, and nor does a part that fails only in collectives.
void Quarantine::leave_out(const Component& part, Kind fault, bool only_in_collectives,
                           const std::string& reason) {
  spoils_other_hosts_.erase(part.host);
  (fault == Kind::corrupt || only_in_collectives ? spoils_collectives_ : banned_)
      .try_emplace(suspect_of(part), reason);
}

bool Quarantine::is_left_out(const Component& part) const {
  return banned_.contains(suspect_of(part)) || spoils_collectives_.contains(suspect_of(part));
}

std::string Quarantine::reason_to_skip(const Task& task) const {
  if (is_pair_in_a_host(task)) {
    const auto hung = hung_pairs_.find(gpus_of(task));
    return hung != hung_pairs_.end() ? "these two GPUs " + hung->second : "";
  }
  const auto found = jammed_.find(task.hosts);
  return found != jammed_.end() && task.test->execution == Execution::worker_per_gpu && task.test->elastic
             ? found->second
             : "";
}

std::string Quarantine::reason_to_exclude(const Suspect& suspect, const Test& test) const {
  if (const auto found = banned_.find(suspect); found != banned_.end()) return found->second;
  const auto spoiler = spoils_other_hosts_.find(suspect.host);
  if (spoiler != spoils_other_hosts_.end() && test.elastic && test.resource == Resource::network)
    return spoiler->second;
  const auto found = spoils_collectives_.find(suspect);
  return found != spoils_collectives_.end() && test.elastic && !is_soak(test) ? found->second : "";
}

}  // namespace shakedown::run
