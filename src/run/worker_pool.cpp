#include "run/worker_pool.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace shakedown::run {

void WorkerPool::employ(const Member& member, const Test& test) {
  Holdings& holdings = alive_[member.worker];
  holdings.host = member.host;
  holdings.gpus.insert(member.gpus.begin(), member.gpus.end());
  holdings.environment = test.environment;
}

void WorkerPool::remove(const WorkerId& worker, bool by_force, Actions& actions) {
  if (alive_.contains(worker) && leaving_.insert(worker).second)
    send(actions, worker.rank, Remove{worker.name, by_force});
}

// A GPU is open in one worker at a time. That suits the exclusive compute mode, frees the memory of spare
// contexts, and makes any second process on a GPU somebody else's.
void WorkerPool::make_room(const std::vector<ActiveTask>& tasks, Actions& actions) {
  std::map<WorkerId, const Test*> needed;
  std::map<std::size_t, std::set<int>> needed_gpus;
  std::set<std::size_t> with_host_worker;
  for (const ActiveTask& active : tasks) {
    for (const ActiveTask::MemberState& state : active.members) {
      const Member& member = state.assigned;
      needed[member.worker] = active.task.test.get();
      if (!member.gpus.empty()) needed_gpus[member.host].insert(member.gpus.begin(), member.gpus.end());
      if (member.worker.name == host_worker) with_host_worker.insert(member.host);
    }
  }
  for (const auto& [worker, holds] : alive_) {
    if (const auto test = needed.find(worker); test != needed.end()) {
      if (test->second->environment != holds.environment) remove(worker, false, actions);
      continue;
    }
    const auto wanted = needed_gpus.find(holds.host);
    if (holds.gpus.empty() || wanted == needed_gpus.end()) continue;
    // The host's worker comes to every GPU in turn, so it and the others take turns as a whole.
    if (worker.name == host_worker || with_host_worker.contains(holds.host) ||
        std::ranges::any_of(holds.gpus, [&](int gpu) { return wanted->second.contains(gpu); }))
      remove(worker, false, actions);
  }
}

void WorkerPool::forget(const WorkerId& worker) {
  alive_.erase(worker);
  leaving_.erase(worker);
  empty_cache(worker);
}

std::string WorkerPool::group_of(const ActiveTask& task) {
  std::string roster;
  for (const ActiveTask::MemberState& member : task.members) {
    const WorkerId& worker = member.assigned.worker;
    roster += fmt::format("{}/{}/{} ", worker.rank, worker.name, epochs_[worker]);
  }
  return std::to_string(std::hash<std::string>{}(roster));
}

}  // namespace shakedown::run
