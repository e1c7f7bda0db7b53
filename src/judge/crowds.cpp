#include "judge/crowds.hpp"

#include <set>

namespace shakedown::judge {

std::vector<bool> find_crowded(const Run& run, const Sites& sites) {
  std::vector<bool> is_crowded(run.tasks.size(), false);
  // Logs do not say what ran together.
  if (sites.empty() || run.info.source == Source::imported) return is_crowded;
  for (std::size_t next = 0; next < run.tasks.size();) {
    std::vector<std::pair<std::size_t, std::pair<int, int>>> across;
    std::map<int, std::set<std::size_t>> users;
    for (const std::size_t step = run.tasks[next].step;
         next < run.tasks.size() && run.tasks[next].step == step; ++next) {
      const Task& task = run.tasks[next];
      const auto ends = sites.sites_of(task);
      if (!ends || ends->first == ends->second) continue;
      across.emplace_back(next, *ends);
      users[ends->first].insert(task.hosts.front());
      users[ends->second].insert(task.hosts.back());
    }
    for (const auto& [task, ends] : across)
      is_crowded[task] = users[ends.first].size() > 1 || users[ends.second].size() > 1;
  }
  return is_crowded;
}

bool ran_alone(const Run& run, std::size_t task) {
  const Task& own = run.tasks[task];
  std::size_t at = task;
  while (at > 0 && run.tasks[at - 1].step == own.step && run.tasks[at - 1].hosts == own.hosts) --at;
  if (at > 0 && run.tasks[at - 1].step == own.step) return false;
  for (; at < run.tasks.size() && run.tasks[at].step == own.step; ++at) {
    if (run.tasks[at].hosts != own.hosts) return false;
  }
  return true;
}

}  // namespace shakedown::judge
