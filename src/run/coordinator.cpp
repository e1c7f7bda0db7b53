#include "run/coordinator.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "model/is_soak.hpp"
#include "run/busy_gpus.hpp"
#include "run/carried_counters.hpp"
#include "run/setup_notes.hpp"
#include "run/task_result.hpp"

namespace shakedown::run {
namespace {

using MemberStage = ActiveTask::Stage;

// Empty for what a rank says of itself.
std::string worker_in(const Report& report) {
  return std::visit(
      [](const auto& message) -> std::string {
        if constexpr (requires { message.worker; }) return message.worker;
        return {};
      },
      report);
}

// A long load on a host's NICs is there to accompany the one on its GPUs, and ends with it.
bool leads_long_loads(const Test& test) { return is_soak(test) && test.nics.empty(); }
const Skip leader_ended{.reason = "the load on this host's GPUs ended early"};

}  // namespace

Coordinator::Coordinator(const journal::History& history, std::vector<std::string> host_of_rank,
                         const Limits& limits)
    : history_{history}, limits_{limits}, liveness_{std::move(host_of_rank), limits} {}

void Coordinator::place(Attendance attendance) {
  attendance_ = std::move(attendance);
  std::vector<std::string> names;
  names.reserve(inventory().ranks.size());
  for (const Rank& rank : inventory().ranks) names.push_back(inventory().hosts[rank.host].name);
  liveness_.rename_hosts(std::move(names));
  for (const auto& [part, reason] : attendance_.absent) quarantine_.ban(part, reason);
  if (run().info.options.in_service) leave_busy_gpus_alone(inventory(), quarantine_);
}

Assignment Coordinator::assign_task(std::size_t task) const {
  return assign(run().tasks[task], inventory(), run().info.options, quarantine_);
}

// Only from the journal, and only from earlier steps, so that a resumed run decides as an uncut one would.
void Coordinator::update_quarantine(std::size_t step) {
  for (; run().tasks[tasks_learnt_from_].step < step; ++tasks_learnt_from_)
    quarantine_.learn(run().tasks[tasks_learnt_from_], run().results[tasks_learnt_from_]);
}

Actions Coordinator::start_step(const journal::TaskIndexes& tasks, const journal::TaskIndexes& next) {
  update_quarantine(run().tasks.at(tasks.front()).step);
  next_ = next;
  begin(tasks);
  return std::exchange(actions_, {});
}

void Coordinator::begin(const journal::TaskIndexes& tasks) {
  for (const std::size_t host : run().lost_hosts) quarantine_.ban({host, ""}, "was lost");
  std::set<std::size_t> idle_hosts;
  for (const std::size_t task : tasks) {
    const Result& earlier = run().results[task];
    Assignment assignment = assign_task(task);
    const Task& planned = run().tasks[task];
    if (assignment.skip && leads_long_loads(*planned.test)) idle_hosts.insert(planned.hosts.front());
    if (!assignment.skip && idle_hosts.contains(planned.hosts.front())) assignment.skip = leader_ended;
    if (assignment.skip) {
      Result skipped = skipped_result(*assignment.skip, earlier);
      if (!reruns_.hold_back(task, planned, false, skipped))
        actions_.emplace_back(Record{task, std::move(skipped)});
      continue;
    }
    ActiveTask& active = active_.emplace_back(ActiveTask{
        .id = task, .task = run().tasks[task], .limits = limits_, .left_out = assignment.left_out});
    for (Member& member : assignment.members) active.members.push_back({.assigned = std::move(member)});
    if (earlier.is_checkpoint) active.go_on_from(earlier);
  }
  workers_.make_room(active_, actions_);
  stage_ = Stage::making_room;
}

// Gives each member of each task a slot with its worker.
void Coordinator::fill_slots() {
  for (std::size_t index = 0; index < active_.size(); ++index) {
    for (std::size_t at = 0; at < active_[index].members.size(); ++at)
      slots_[active_[index].members[at].assigned.worker].push_back({index, at});
  }
  for (ActiveTask& active : active_) {
    const Test& test = *active.task.test;
    for (const ActiveTask::MemberState& member : active.members)
      active.shares_its_worker |= slots_[member.assigned.worker].size() > 1;
    // Its other members would wait for ever.
    if (active.shares_its_worker && test.execution != Execution::one_worker)
      throw std::logic_error{fmt::format("{} gives a worker two tasks in one step", test.suite)};
    const Member& first = active.members.front().assigned;
    const bool starts_cuda = !first.gpus.empty() && !workers_.is_alive(first.worker);
    active.connects = test.execution == Execution::worker_per_gpu ||
                      test.execution == Execution::worker_per_end || starts_cuda;
  }
}

void Coordinator::launch(Seconds now) {
  std::set<std::pair<WorkerId, std::string>> needed_next;
  for (const std::size_t task : next_) {
    for (const Member& member : assign_task(task).members)
      needed_next.emplace(member.worker, run().tasks[task].test->suite);
  }
  fill_slots();
  std::map<std::size_t, int> workers_on_host;
  for (const auto& [worker, slots] : slots_) ++workers_on_host[host_of(worker.rank)];

  for (std::size_t index = 0; index < active_.size(); ++index) {
    ActiveTask& active = active_[index];
    const Test& test = *active.task.test;
    const std::size_t count = active.members.size();
    active.on_launch(now);
    const std::string group = workers_.group_of(active);
    for (std::size_t at = 0; at < count; ++at) {
      const auto& [member, checkpoint] = std::tie(active.members[at].assigned, active.members[at].checkpoint);
      RunTask order{.worker = member.worker.name,
                    .task = active.id,
                    .test = test,
                    .member = {static_cast<int>(at), static_cast<int>(count), group},
                    .gpus = member.gpus,
                    .binding = member.binding,
                    .keep_cache = needed_next.contains({member.worker, test.suite}),
                    .alone = workers_on_host[member.host] == 1 && !active.connects && count == 1,
                    .more_follow = slots_[member.worker].back().active != index,
                    .earlier = checkpoint ? checkpoint->details : JsonText{}};
      if (test.execution == Execution::ranks)
        order.peer_rank = active.members.at(1 - at).assigned.worker.rank;
      workers_.employ(member, test);
      if (!order.keep_cache) workers_.empty_cache(member.worker);
      send(actions_, member.worker.rank, std::move(order));
    }
  }
  stage_ = Stage::running;
}

Actions Coordinator::on(const Event& event, Seconds now) {
  if (const auto* heard = std::get_if<Heard>(&event)) {
    liveness_.hear(*heard, now, actions_);
    // What fails while the job is being stopped says nothing about the hardware.
    if (!liveness_.is_stopping()) hear(heard->rank, heard->report, now);
  } else {
    tick(now);
  }
  return std::exchange(actions_, {});
}

void Coordinator::hear(int rank, const Report& report, Seconds now) {
  const WorkerId worker{rank, worker_in(report)};
  if (const auto* gone = std::get_if<Gone>(&report)) {
    // A worker that died as it was being killed is reported twice, and the name may have a new worker by
    // then.
    if (gone->was_absent && !workers_.is_leaving(worker)) return;
    hear_gone(rank, *gone);
  }
  const auto slots = slots_.find(worker);
  if (slots == slots_.end()) return;
  const auto* done = std::get_if<Done>(&report);
  for (const Slot& slot : slots->second) {
    ActiveTask& active = active_[slot.active];
    ActiveTask::MemberState& member = active.members[slot.member];
    if (done != nullptr && done->task.value_or(active.id) != active.id) continue;
    if (!active.settled && member.stage != MemberStage::done) hear_member(active, member, report, now);
  }
}

void Coordinator::hear_gone(int rank, const Gone& gone) {
  workers_.forget({rank, gone.worker});
  if (!gone.is_stuck) return;
  actions_.emplace_back(journal::Loss{
      inventory().hosts[host_of(rank)].name, Kind::hang,
      fmt::format("the worker for {} cannot be killed, so this host's later tasks were dropped", gone.worker),
      "reboot the node, and look for Xid lines in its kernel log"});
}

Result Coordinator::as_carried(Result result, const Member& member) const {
  if (const auto found = history_.rejoinings.find(member.host); found != history_.rejoinings.end())
    carry_counters(found->second.carried, member.gpus, result);
  return result;
}

void Coordinator::hear_member(ActiveTask& active, ActiveTask::MemberState& member, const Report& report,
                              Seconds now) {
  const auto on_checkpoint = [&](const Checkpoint& checkpoint) {
    if (checkpoint.result.details.empty() && !checkpoint.result.fault) return active.on_sign_of_life(now);
    const bool was_wrong = member.checkpoint && member.checkpoint->fault;
    active.on_checkpoint(member, as_carried(checkpoint.result, member.assigned), now);
    const bool all_have_reported = ++active.checkpoints_heard % active.members.size() == 0;
    // A little early, or a checkpoint that is just on time would wait for the next.
    const bool is_due = now - active.last_journalled >= active.task.test->duration / 20 * 0.9;
    if (was_wrong != checkpoint.result.fault.has_value() || (all_have_reported && is_due)) {
      record_checkpoint(active, now);
    } else if (all_have_reported) {
      actions_.emplace_back(Record{active.id, result_so_far(active), true});
    }
  };
  const auto on_done = [&](const Done& done) {
    MemberOutcome outcome = done.outcome;
    outcome.result = as_carried(std::move(outcome.result), member.assigned);
    if (outcome.result.status != Status::measured) workers_.empty_cache(member.assigned.worker);
    if (outcome.spoils_worker) workers_.remove(member.assigned.worker, true, actions_);
    active.on_ended(member, std::move(outcome), now);
  };
  std::visit(Overloaded{[&](const Started&) { active.on_started(member, now); },
                        [&](const Ready&) { member.stage = MemberStage::ready; },
                        [&](const Arrived& arrived) {
                          member.stage = MemberStage::arrived;
                          member.offer = arrived.offer;
                        },
                        on_checkpoint, on_done,
                        [&](const Gone& gone) {
                          active.on_ended(member, outcome_of_death(gone.how, gone.signal), now);
                        },
                        [](const auto&) {}},
             report);
}

void Coordinator::record_checkpoint(ActiveTask& active, Seconds now) {
  actions_.emplace_back(Record{active.id, result_so_far(active)});
  active.last_journalled = now;
}

void Coordinator::tick(Seconds now) {
  const std::string phase = !active_.empty()            ? "during " + active_.back().task.test->name
                            : inventory().hosts.empty() ? "during start-up"
                                                        : "between tasks";
  if (std::optional<EndLaunch> end = liveness_.tick(now, phase, actions_)) {
    for (ActiveTask& active : active_) {
      if (!active.settled && active.has_a_checkpoint()) record_checkpoint(active, now);
    }
    actions_.emplace_back(std::move(*end));
    return;
  }
  if (liveness_.is_stopping()) return;
  if (stage_ == Stage::making_room && workers_.is_settled()) launch(now);
  if (stage_ != Stage::running) return;
  for (ActiveTask& active : active_) advance(active, now);
  release_ready_workers(now);
  if (workers_.is_settled() && std::ranges::all_of(active_, &ActiveTask::settled)) end_step();
}

void Coordinator::advance(ActiveTask& active, Seconds now) {
  if (active.settled) return;
  if (active.is_over()) {
    if (!active.has_failed() || are_ranks_alive(active)) settle(active, final_result(active, inventory()));
  } else if (active.count(MemberStage::arrived) == active.members.size()) {
    std::vector<Offer> offers;
    for (std::size_t at = 0; at < active.members.size(); ++at) {
      if (!active.members[at].offer.empty()) offers.push_back({at, active.members[at].offer});
    }
    for (const ActiveTask::MemberState& member : active.members)
      send(actions_, member.assigned.worker.rank, Go{member.assigned.worker.name, offers});
    active.on_all_gathered();
  } else if (now > active.deadline && active.count(MemberStage::ready) < active.members.size()) {
    // Those who were left waiting by a member's error are not to blame.
    if (are_ranks_alive(active))
      settle(active, (active.has_failed() ? final_result : timeout_result)(active, inventory()));
  } else {
    active.roll_call.reset();
  }
}

// When a host dies, its tasks hang and their other members fail. That is no result, so a failure is
// journalled only once every member's rank has answered after it.
bool Coordinator::are_ranks_alive(ActiveTask& active) {
  if (!active.roll_call) {
    active.roll_call = liveness_.next_roll_call();
    std::set<int> ranks;
    for (const ActiveTask::MemberState& member : active.members) ranks.insert(member.assigned.worker.rank);
    for (const int rank : ranks) send(actions_, rank, RollCall{*active.roll_call});
  }
  return std::ranges::all_of(active.members, [&](const ActiveTask::MemberState& member) {
    return liveness_.has_answered(member.assigned.worker.rank, *active.roll_call);
  });
}

void Coordinator::release_ready_workers(Seconds now) {
  const auto is_ready = [](const ActiveTask& active) {
    return !active.settled && active.count(MemberStage::ready) == active.members.size();
  };
  if (!std::ranges::all_of(active_,
                           [&](const ActiveTask& active) { return active.settled || is_ready(active); }))
    return;
  std::set<WorkerId> released;
  for (ActiveTask& active : active_) {
    if (!is_ready(active)) continue;
    for (const ActiveTask::MemberState& member : active.members) {
      const WorkerId& worker = member.assigned.worker;
      if (released.insert(worker).second) send(actions_, worker.rank, Go{worker.name});
    }
    active.on_common_start(now);
  }
}

void Coordinator::settle(ActiveTask& active, Result result) {
  active.settled = true;
  for (const ActiveTask::MemberState& member : active.members) {
    if (member.stage != MemberStage::done) workers_.remove(member.assigned.worker, true, actions_);
  }
  if (reruns_.hold_back(active.id, active.task, active.shares_its_worker, result)) return;
  // Wrong data does not end a load that is under way.
  const bool ended_early =
      result.status != Status::measured && (result.fault != Kind::corrupt || !active.has_a_checkpoint());
  Record record{active.id, std::move(result)};
  // Such a result follows its note, so that a journal cut between the two cannot lose the note.
  if (has_setup_problem(active)) {
    held_back_.push_back(std::move(record));
  } else {
    actions_.emplace_back(std::move(record));
  }
  if (leads_long_loads(*active.task.test) && ended_early) end_loads_beside(active.task);
}

void Coordinator::end_loads_beside(const Task& ended) {
  for (ActiveTask& other : active_) {
    if (other.settled || other.task.hosts != ended.hosts) continue;
    Result so_far = other.has_a_checkpoint() ? result_so_far(other) : Result{};
    so_far.is_checkpoint = other.has_a_checkpoint();
    settle(other, skipped_result(leader_ended, std::move(so_far)));
  }
}

void Coordinator::end_step() {
  for (Finding& note : new_setup_notes(active_, run())) actions_.emplace_back(Note{std::move(note)});
  std::ranges::move(std::exchange(held_back_, {}), std::back_inserter(actions_));
  active_.clear();
  slots_.clear();
  if (const journal::TaskIndexes tasks = reruns_.next(); !tasks.empty()) {
    begin(tasks);
    return;
  }
  std::ranges::move(reruns_.conclude(), std::back_inserter(actions_));
  stage_ = Stage::idle;
}

}  // namespace shakedown::run
