#include "run/step_runner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "model/serialize.hpp"
#include "run/busy_gpus.hpp"
#include "run/task_result.hpp"

namespace shakedown::run {
namespace {

using Stage = ActiveTask::Stage;

}  // namespace

StepRunner::StepRunner(CoordinatorLink& link, journal::Journal& journal, std::function<void()> on_tick)
    : link_{link}, journal_{journal}, on_tick_{std::move(on_tick)} {
  if (journal.run().info.options.in_service) leave_busy_gpus_alone(inventory(), quarantine_);
}

Assignment StepRunner::assign_task(const Task& task) const {
  return assign(task, inventory(), journal_.run().info.options, quarantine_);
}

void StepRunner::run(const Step& step, std::size_t first_task, const Step* next) {
  journal_.start(first_task, step.size());
  active_.clear();
  places_.clear();
  for (std::size_t offset = 0; offset < step.size(); ++offset) {
    Assignment assignment = assign_task(step[offset]);
    if (assignment.skip) {
      journal_.record(first_task + offset,
                      {.status = assignment.skip->status, .reason = assignment.skip->reason});
      continue;
    }
    ActiveTask& active = active_.emplace_back(ActiveTask{.id = first_task + offset,
                                                         .task = step[offset],
                                                         .limits = link_.limits(),
                                                         .left_out = assignment.left_out});
    for (Member& member : assignment.members) active.members.push_back({.assigned = std::move(member)});
  }
  retire_rivals();
  launch(next);
  wait_while([&] {
    for (ActiveTask& active : active_) advance(active);
    release_ready_workers();
    return !leaving_.empty() || std::any_of(active_.begin(), active_.end(),
                                            [](const ActiveTask& active) { return !active.settled; });
  });
  note_setup_problems();
}

// One warning for each cause, however many members and tasks meet it.
void StepRunner::note_setup_problems() {
  struct Problem {
    std::string fix;
    std::set<std::size_t> hosts;
    std::set<std::size_t> tasks;
  };
  std::map<std::string, Problem> problems;
  for (const ActiveTask& active : active_) {
    for (const ActiveTask::MemberState& member : active.members) {
      if (!member.outcome || !member.outcome->setup) continue;
      Problem& problem = problems[member.outcome->setup->cause];
      problem.fix = member.outcome->setup->fix;
      problem.hosts.insert(member.assigned.host);
      problem.tasks.insert(active.id);
    }
  }
  for (const auto& [cause, problem] : problems) {
    if (!noted_causes_.insert(cause).second) continue;
    std::vector<std::string> names;
    names.reserve(problem.hosts.size());
    for (const std::size_t host : problem.hosts) names.push_back(inventory().hosts[host].name);
    journal_.note({.host = names.size() == 1 ? std::optional{*problem.hosts.begin()} : std::nullopt,
                   .message = fmt::format("{}, first on {}", cause, join_some(names)),
                   .fix = problem.fix,
                   .results = {problem.tasks.begin(), problem.tasks.end()}});
  }
}

bool StepRunner::starts_cuda(const Member& member) const {
  return !member.gpus.empty() && !alive_.contains(member.worker);
}

void StepRunner::wait_while(const std::function<bool()>& busy) {
  while (busy()) {
    link_.poll([&](int rank, const Json& message) { handle(rank, message); });
    on_tick_();
  }
}

// A GPU is open in one worker at a time. That suits the exclusive compute mode, frees the memory of spare
// contexts, and makes any second process on a GPU somebody else's.
void StepRunner::retire_rivals() {
  std::set<WorkerId> needed;
  std::map<std::size_t, bool> uses_host_worker;
  for (const ActiveTask& active : active_) {
    for (const ActiveTask::MemberState& member : active.members) {
      needed.insert(member.assigned.worker);
      if (!member.assigned.gpus.empty())
        uses_host_worker[member.assigned.host] |= member.assigned.worker.name == host_worker;
    }
  }
  for (const auto& [worker, host] : alive_) {
    const auto on_gpus = uses_host_worker.find(host);
    if (needed.contains(worker) || on_gpus == uses_host_worker.end()) continue;
    const bool is_spare = worker.name == host_worker || worker.name.find('+') != std::string::npos;
    if (is_spare || (on_gpus->second && worker.name.starts_with("gpu"))) remove(worker, "retire");
  }
  wait_while([&] { return !leaving_.empty(); });
}

void StepRunner::launch(const Step* next) {
  std::set<std::pair<WorkerId, std::string>> needed_next;
  for (std::size_t index = 0; next != nullptr && index < next->size(); ++index) {
    const Task& task = (*next)[index];
    for (const Member& member : assign_task(task).members)
      needed_next.emplace(member.worker, task.test->suite);
  }
  std::map<std::size_t, int> members_on_host;
  for (const ActiveTask& active : active_) {
    for (const ActiveTask::MemberState& member : active.members) ++members_on_host[member.assigned.host];
  }

  for (std::size_t index = 0; index < active_.size(); ++index) {
    ActiveTask& active = active_[index];
    const Test& test = *active.task.test;
    active.connects =
        test.execution == Execution::worker_per_gpu || starts_cuda(active.members.front().assigned);
    active.on_launch(link_.now());
    std::string roster;
    for (const ActiveTask::MemberState& member : active.members) {
      roster += fmt::format("{}/{}/{} ", member.assigned.worker.rank, member.assigned.worker.name,
                            epochs_[member.assigned.worker]);
    }
    Json order{
        {"type", "run"}, {"task", active.id}, {"test", encode(test)}, {"members", active.members.size()}};
    order["group"] = std::to_string(std::hash<std::string>{}(roster));
    for (std::size_t at = 0; at < active.members.size(); ++at) {
      const Member& member = active.members[at].assigned;
      const bool keep_cache = needed_next.contains({member.worker, test.suite});
      order.update(
          {{"worker", member.worker.name},
           {"member", at},
           {"gpus", member.gpus},
           {"binding", encode(member.binding)},
           {"keep_cache", keep_cache},
           {"alone", members_on_host[member.host] == 1 && !active.connects && active.members.size() == 1}});
      if (test.execution == Execution::ranks)
        order["peer_rank"] = active.members.at(1 - at).assigned.worker.rank;
      link_.send(member.worker.rank, order);
      if (!keep_cache) ++epochs_[member.worker];
      if (!places_.try_emplace(member.worker, Place{index, at}).second) {
        throw std::logic_error{
            fmt::format("{} gives {} two tasks in one step", test.suite, member.worker.name)};
      }
      alive_[member.worker] = member.host;
    }
  }
}

void StepRunner::remove(const WorkerId& worker, const char* how) {
  if (alive_.contains(worker) && leaving_.insert(worker).second)
    link_.send(worker.rank, {{"type", how}, {"worker", worker.name}});
}

void StepRunner::handle(int rank, const Json& message) {
  const WorkerId worker{rank, message.value("worker", "")};
  if (message["type"] == "gone") {
    // A worker that died as it was being killed is reported twice, and the name may have a new worker by
    // then.
    if (message["how"] == "had already ended" && !leaving_.contains(worker)) return;
    if (message.contains("stuck")) {
      const std::size_t host = inventory().ranks.at(static_cast<std::size_t>(rank)).host;
      quarantine_.ban({host, ""}, "has a worker that cannot be killed");
      journal_.note(
          {.severity = Severity::fail,
           .kind = Kind::hang,
           .host = host,
           .message = fmt::format(
               "the worker for {} cannot be killed, so this host's later tasks were dropped", worker.name),
           .fix = "reboot the node, and look for Xid lines in its kernel log"});
    }
    alive_.erase(worker);
    leaving_.erase(worker);
    ++epochs_[worker];
  }
  const auto place = places_.find(worker);
  if (place == places_.end()) return;
  ActiveTask& active = active_[place->second.active];
  ActiveTask::MemberState& member = active.members[place->second.member];
  if (!active.settled && member.stage != Stage::done) hear(active, member, message);
}

void StepRunner::hear(ActiveTask& active, ActiveTask::MemberState& member, const Json& message) {
  const std::string type = message["type"];
  if (type == "started") {
    active.on_started(member, link_.now());
  } else if (type == "ready") {
    member.stage = Stage::ready;
  } else if (type == "arrived") {
    member.stage = Stage::arrived;
    member.offer = message["offer"];
  } else if (type == "checkpoint") {
    const bool was_wrong = member.checkpoint && member.checkpoint->fault;
    active.on_checkpoint(member, decode<Result>(message["result"]), link_.now());
    if (was_wrong != member.checkpoint->fault.has_value() ||
        link_.now() - active.last_journalled >= active.task.test->duration / 20) {
      journal_.record(active.id, result_so_far(active));
      active.last_journalled = link_.now();
    }
  } else if (type == "done") {
    active.on_ended(member, read_done_message(message), link_.now());
    if (member.outcome->result.status != Status::measured) ++epochs_[member.assigned.worker];
    if (member.outcome->spoils_worker) remove(member.assigned.worker, "kill");
  } else if (type == "gone") {
    active.on_ended(member, outcome_of_death(message["how"], message.value("signal", 0)), link_.now());
  }
}

void StepRunner::advance(ActiveTask& active) {
  if (active.settled) return;
  if (active.is_over()) {
    settle(active, final_result(active, inventory()));
  } else if (active.count(Stage::arrived) == active.members.size()) {
    // Empty offers are left out, or a barrier would cost the square of its members.
    Json offers = Json::array();
    for (std::size_t at = 0; at < active.members.size(); ++at) {
      if (!active.members[at].offer.empty()) offers.push_back({at, active.members[at].offer});
    }
    for (const ActiveTask::MemberState& member : active.members) {
      link_.send(member.assigned.worker.rank,
                 {{"type", "go"}, {"worker", member.assigned.worker.name}, {"offers", offers}});
    }
    active.on_all_gathered();
  } else if (link_.now() > active.deadline && active.count(Stage::ready) < active.members.size()) {
    const auto is_fading = [&](const ActiveTask::MemberState& member) {
      return link_.is_fading(member.assigned.worker.rank);
    };
    if (std::ranges::any_of(active.members, is_fading)) return;
    // Those who were left waiting by a member's error are not to blame.
    settle(active, (active.has_failed() ? final_result : timeout_result)(active, inventory()));
  }
}

void StepRunner::release_ready_workers() {
  const auto is_ready = [](const ActiveTask& active) {
    return !active.settled && active.count(Stage::ready) == active.members.size();
  };
  if (!std::all_of(active_.begin(), active_.end(),
                   [&](const ActiveTask& active) { return active.settled || is_ready(active); }))
    return;
  for (ActiveTask& active : active_) {
    if (!is_ready(active)) continue;
    for (const ActiveTask::MemberState& member : active.members)
      link_.send(member.assigned.worker.rank, {{"type", "go"}, {"worker", member.assigned.worker.name}});
    active.on_common_start(link_.now());
  }
}

void StepRunner::settle(ActiveTask& active, Result result) {
  active.settled = true;
  for (const ActiveTask::MemberState& member : active.members) {
    if (member.stage != Stage::done) remove(member.assigned.worker, "kill");
  }
  quarantine_.learn(active.task, result);
  journal_.record(active.id, std::move(result));
}

}  // namespace shakedown::run
