#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "run/actions.hpp"
#include "run/active_task.hpp"

namespace shakedown::run {

// Which workers are alive, as far as rank 0 knows, and what each of them holds.
class WorkerPool {
 public:
  void employ(const Member& member, const Test& test);
  void remove(const WorkerId& worker, bool by_force, Actions& actions);
  // Retires those that stand in the way of these tasks' workers.
  void make_room(const std::vector<ActiveTask>& tasks, Actions& actions);
  void forget(const WorkerId& worker);

  bool is_alive(const WorkerId& worker) const { return alive_.contains(worker); }
  bool is_leaving(const WorkerId& worker) const { return leaving_.contains(worker); }
  bool is_settled() const { return leaving_.empty(); }

  // Its next task starts without what it has cached.
  void empty_cache(const WorkerId& worker) { ++epochs_[worker]; }
  // Alike for tasks whose workers are the same, and still have the same caches.
  std::string group_of(const ActiveTask& task);

 private:
  struct Holdings {
    std::size_t host = 0;
    std::set<int> gpus;
    std::map<std::string, std::string> environment;
  };

  std::map<WorkerId, Holdings> alive_;
  std::set<WorkerId> leaving_;
  std::map<WorkerId, int> epochs_;
};

}  // namespace shakedown::run
