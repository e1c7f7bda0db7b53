#pragma once

#include <map>
#include <string>
#include <vector>

#include "journal/remaining.hpp"
#include "run/actions.hpp"
#include "run/attendance.hpp"
#include "run/liveness.hpp"
#include "run/reruns.hpp"
#include "run/worker_pool.hpp"

namespace shakedown::run {

// Rank 0's decisions: it gives out one step's tasks, lines their starts up, enforces the deadlines and says
// what to journal. It reads no clock and does no I/O. Its caller carries out the actions, which updates the
// history.
class Coordinator {
 public:
  Coordinator(const journal::History& history, std::vector<std::string> host_of_rank, const Limits& limits);

  // Call once, before the first step.
  void place(Attendance attendance);
  // Workers keep their caches if the tasks of the `next` step need them.
  Actions start_step(const journal::TaskIndexes& tasks, const journal::TaskIndexes& next);
  Actions on(const Event& event, Seconds now);
  bool is_in_a_step() const { return stage_ != Stage::idle; }

 private:
  enum class Stage { idle, making_room, running };
  struct Slot {
    std::size_t active;
    std::size_t member;
  };

  const Run& run() const { return history_.run; }
  const Inventory& inventory() const { return attendance_.inventory; }
  std::size_t host_of(int rank) const { return inventory().ranks.at(static_cast<std::size_t>(rank)).host; }
  Assignment assign_task(std::size_t task) const;
  void update_quarantine(std::size_t step);
  void begin(const journal::TaskIndexes& tasks);
  void fill_slots();
  void launch(Seconds now);
  void hear(int rank, const Report& report, Seconds now);
  void hear_gone(int rank, const Gone& gone);
  void hear_member(ActiveTask& active, ActiveTask::MemberState& member, const Report& report, Seconds now);
  Result as_carried(Result result, const Member& member) const;
  void tick(Seconds now);
  void advance(ActiveTask& active, Seconds now);
  bool are_ranks_alive(ActiveTask& active);
  void release_ready_workers(Seconds now);
  void settle(ActiveTask& active, Result result);
  void end_loads_beside(const Task& ended);
  void record_checkpoint(ActiveTask& active, Seconds now);
  void end_step();

  const journal::History& history_;
  Limits limits_;
  Liveness liveness_;
  Attendance attendance_;
  Quarantine quarantine_;
  std::size_t tasks_learnt_from_ = 0;
  WorkerPool workers_;
  Stage stage_ = Stage::idle;
  std::vector<ActiveTask> active_;
  std::map<WorkerId, std::vector<Slot>> slots_;
  Reruns reruns_;
  journal::TaskIndexes next_;
  std::vector<Record> held_back_;
  Actions actions_;
};

}  // namespace shakedown::run
