#include "run/quarantine.hpp"

#include <fmt/core.h>

namespace shakedown::run {

void Quarantine::learn(const Task& task, const Result& result) {
  if (!result.fault) return;
  const bool hung = result.fault == Kind::hang;
  const std::string reason = fmt::format("{} in {}",
                                         hung                          ? "hung"
                                         : result.fault == Kind::crash ? "crashed"
                                                                       : "gave wrong data",
                                         task.test->name);
  if (result.fault == Kind::corrupt) {
    // Wrong data with several suspects costs no deadline, and retests need them all to find its source.
    if (result.suspects.size() == 1) spoils_collectives_.try_emplace(result.suspects.front(), reason);
  } else if (result.suspects.size() == 1) {
    // One crash may be a single test's doing, and costs little to try again, except in a collective.
    const Suspect& culprit = result.suspects.front();
    if (hung || task.test->execution != Execution::one_worker || ++crashes_[culprit] >= 2)
      ban(culprit, reason);
  } else if (result.suspects.size() == 2) {
    for (const std::size_t side : {0U, 1U}) {
      std::set<Suspect>& partners = failed_with_[result.suspects[side]];
      partners.insert(result.suspects[1 - side]);
      std::erase_if(partners, [&](const Suspect& partner) { return banned_.contains(partner); });
      if (partners.size() >= 2) ban(result.suspects[side], reason + " and with another partner");
    }
  } else if (task.test->execution == Execution::worker_per_gpu) {
    jammed_.try_emplace(task.hosts, "a collective on the same GPUs " + reason);
    if (task.hosts.size() == 1) spoils_collectives_.try_emplace({task.hosts.front(), ""}, reason);
    for (const std::size_t host : task.hosts) {
      if (task.hosts.size() == 2 && ++crashes_[{host, ""}] >= 2)
        spoils_collectives_.try_emplace({host, ""}, reason + " and with another partner");
    }
  }
}

std::string Quarantine::reason_to_skip(const Task& task) const {
  const auto found = jammed_.find(task.hosts);
  return found != jammed_.end() && task.test->execution == Execution::worker_per_gpu && task.test->elastic
             ? found->second
             : "";
}

std::string Quarantine::reason_to_exclude(const Suspect& suspect, const Test& test) const {
  if (const auto found = banned_.find(suspect); found != banned_.end()) return found->second;
  const auto found = spoils_collectives_.find(suspect);
  return found != spoils_collectives_.end() && test.elastic && test.duration == Seconds{0} ? found->second
                                                                                           : "";
}

}  // namespace shakedown::run
