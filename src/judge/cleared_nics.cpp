#include "judge/cleared_nics.hpp"

#include <functional>
#include <set>

#include "model/nic_ends.hpp"
#include "model/route.hpp"

namespace shakedown::judge {

ClearedNics::ClearedNics(const Run& run, const Standards& standards) {
  std::vector<std::size_t> slow;
  std::vector<std::size_t> with_few_partners;
  for (const Cohort& cohort : standards.cohorts()) {
    // Peers alone would clear a fleet that is slow throughout.
    if (cohort.metric.rating.hop != Hop::port || cohort.limits.empty() || cohort.limits.front().typical)
      continue;
    for (const std::size_t task : cohort.tasks) {
      if (span_of(run.tasks[task]) != Span::nic_pair) continue;
      if (standards.assess(task)) slow.push_back(task);
      if (cohort.metric.spread == Spread::network) {
        note(run.tasks[task], !standards.assess(task));
      } else {
        with_few_partners.push_back(task);
      }
    }
  }
  const auto both_work = [&](std::size_t task) {
    return std::ranges::all_of(nics_of(run.tasks[task]),
                               [&](const Component& nic) { return contains(nic, false); });
  };
  // A NIC's only partner in such a test may have been a bad one.
  std::erase_if(with_few_partners, std::not_fn(both_work));
  for (const std::size_t task : with_few_partners) note(run.tasks[task], !standards.assess(task));
  // Two NICs that are each fast with others, and slow together, have a slow path between them.
  std::set<Component> on_slow_paths;
  for (const std::size_t task : slow) {
    const std::vector<Component> nics = nics_of(run.tasks[task]);
    if (standards.assess(task)->severity == Severity::fail && both_work(task))
      on_slow_paths.insert(nics.begin(), nics.end());
  }
  for (const Component& nic : on_slow_paths) by_nic_.erase(nic);
}

bool ClearedNics::contains(const Component& nic, bool with_gpudirect) const {
  const auto seen = by_nic_.find(nic);
  return seen != by_nic_.end() && (seen->second.used_gpu_memory || !with_gpudirect) &&
         std::ranges::all_of(seen->second.was_fast, [](const auto& kind) { return kind.second; });
}

void ClearedNics::note(const Task& task, bool is_fast) {
  for (const NicEnd& end : nic_ends(task)) {
    Seen& seen = by_nic_[part_of(end.host, ComponentKind::nic, end.nic)];
    seen.was_fast[task.test->metric] |= is_fast;
    seen.used_gpu_memory |= end.gpu.has_value();
  }
}

}  // namespace shakedown::judge
