#pragma once

#include <functional>
#include <map>
#include <set>
#include <vector>

#include "journal/writer.hpp"
#include "run/active_task.hpp"
#include "run/coordinator_link.hpp"

namespace shakedown::run {

// Carries out one step at a time: gives out the tasks, lines their starts up, enforces the deadlines and
// journals each result as it arrives.
class StepRunner {
 public:
  StepRunner(CoordinatorLink& link, journal::Journal& journal, std::function<void()> on_tick);

  // `first_task` is the step's place in the journal's plan. Workers keep their caches if `next` needs them.
  void run(const Step& step, std::size_t first_task, const Step* next);

 private:
  struct Place {
    std::size_t active;
    std::size_t member;
  };

  const Inventory& inventory() const { return journal_.run().inventory; }
  Assignment assign_task(const Task& task) const;
  bool starts_cuda(const Member& member) const;
  void retire_rivals();
  void launch(const Step* next);
  void handle(int rank, const Json& message);
  void hear(ActiveTask& active, ActiveTask::MemberState& member, const Json& message);
  void advance(ActiveTask& active);
  void release_ready_workers();
  void settle(ActiveTask& active, Result result);
  void note_setup_problems();
  void remove(const WorkerId& worker, const char* how);
  void wait_while(const std::function<bool()>& busy);

  CoordinatorLink& link_;
  journal::Journal& journal_;
  std::function<void()> on_tick_;
  Quarantine quarantine_;
  std::vector<ActiveTask> active_;
  std::map<WorkerId, Place> places_;
  std::map<WorkerId, std::size_t> alive_;  // With the host of each.
  std::set<WorkerId> leaving_;
  std::set<std::string> noted_causes_;
  // Changes whenever a worker's cache may have been emptied.
  std::map<WorkerId, std::size_t> epochs_;
};

}  // namespace shakedown::run
