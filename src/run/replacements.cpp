#include "run/replacements.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "journal/remaining.hpp"

namespace shakedown::run {
namespace {

using Hosts = std::vector<std::size_t>;
using Key = std::pair<std::string, Hosts>;  // A test's name, and its hosts.

bool is_over_many_hosts(const Task& task) {
  return task.test->elastic && task.hosts.size() > 1 && !task.retest_of;
}

// The planner sees the hosts that are gone as having no GPUs, which keeps everyone's index.
std::map<Key, Task> plan_without(const std::set<std::size_t>& gone, Inventory inventory,
                                 const Planner& plan) {
  for (const std::size_t host : gone) inventory.hosts[host].gpus.clear();
  std::map<Key, Task> tasks;
  for (const Step& step : plan(inventory)) {
    for (const Task& task : step) {
      if (is_over_many_hosts(task)) tasks.try_emplace({task.test->name, task.hosts}, task);
    }
  }
  return tasks;
}

}  // namespace

Replacements replace_collectives(const Run& run, const Attendance& attendance, const Planner& plan) {
  std::set<std::size_t> gone{run.lost_hosts.begin(), run.lost_hosts.end()};
  for (const auto& [part, reason] : attendance.absent) {
    if (part.part.empty()) gone.insert(part.host);
  }
  if (gone.empty()) return {};
  const std::map<Key, Task> candidates = plan_without(gone, attendance.inventory, plan);
  std::set<Key> planned;
  for (const Task& task : run.tasks) {
    if (is_over_many_hosts(task)) planned.emplace(task.test->name, task.hosts);
  }

  Replacements replacements;
  for (std::size_t index = 0; index < run.tasks.size(); ++index) {
    const Task& task = run.tasks[index];
    if (!is_over_many_hosts(task) || journal::is_finished(run.results[index])) continue;
    Key key{task.test->name, task.hosts};
    if (std::erase_if(key.second, [&](std::size_t host) { return gone.contains(host); }) == 0) continue;
    const auto candidate = candidates.find(key);
    if (candidate == candidates.end()) continue;
    if (planned.insert(key).second) replacements.steps.push_back({candidate->second});
    replacements.replaced.push_back({index,
                                     {.status = Status::not_applicable,
                                      .reason = "it ran on the hosts that were left, as another task"}});
  }
  return replacements;
}

}  // namespace shakedown::run
