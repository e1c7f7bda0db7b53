#include "run/task_result.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "core/text.hpp"

namespace shakedown::run {
namespace {

using MemberState = ActiveTask::MemberState;
using Members = std::vector<const MemberState*>;
using Phase = ActiveTask::Phase;
using Stage = ActiveTask::Stage;

Members members_where(const ActiveTask& active, auto predicate) {
  Members found;
  for (const MemberState& member : active.members) {
    if (predicate(member)) found.push_back(&member);
  }
  return found;
}

Members everyone(const ActiveTask& active) {
  return members_where(active, [](const MemberState&) { return true; });
}

Members ended_with(const ActiveTask& active, auto predicate) {
  return members_where(
      active, [&](const MemberState& member) { return member.outcome && predicate(*member.outcome); });
}

// A member's report of wrong data. One in a checkpoint stands, however the task ends.
const Result* wrong_data_of(const MemberState& member) {
  if (member.outcome && member.outcome->result.fault == Kind::corrupt) return &member.outcome->result;
  return member.checkpoint && member.checkpoint->fault ? &*member.checkpoint : nullptr;
}

std::vector<Suspect> without_repeats(std::vector<Suspect> parts) {
  std::set<Suspect> seen;
  std::erase_if(parts, [&](const Suspect& part) { return !seen.insert(part).second; });
  return parts;
}

std::vector<Suspect> parts_of(const ActiveTask& active, const Members& members) {
  const std::vector<std::string>& planned = active.task.test->parts;
  std::vector<Suspect> parts;
  for (const MemberState* member : members) {
    const Member& assigned = member->assigned;
    if (assigned.nic && assigned.gpus.empty()) {
      parts.push_back({assigned.host, nic_part(*assigned.nic)});
      continue;
    }
    for (const int gpu : assigned.gpus) parts.push_back({assigned.host, gpu_part(gpu)});
    if (assigned.gpus.empty()) parts.push_back({assigned.host, planned.empty() ? "" : planned.front()});
  }
  return without_repeats(std::move(parts));
}

std::string names_of(const std::vector<Suspect>& parts, const Inventory& inventory) {
  std::vector<std::string> names;
  names.reserve(parts.size());
  for (const Suspect& part : parts)
    names.push_back(inventory.hosts[part.host].name + (part.part.empty() ? "" : " " + part.part));
  return join_some(names);
}

std::string reported_by(const ActiveTask& active, const Members& members, const Inventory& inventory) {
  return active.members.size() > 1 ? fmt::format("on {}: ", names_of(parts_of(active, members), inventory))
                                   : "";
}

// Those who saw wrong data. Any who can name its source come alone, since that also explains what the rest
// saw.
Members witnesses(const ActiveTask& active) {
  const Members sure = members_where(active, [](const MemberState& member) {
    const Result* wrong = wrong_data_of(member);
    return wrong != nullptr && !wrong->suspects.empty();
  });
  return sure.empty() ? members_where(active, wrong_data_of) : sure;
}

// Wrong data that came from other members could be the doing of any of them, whoever saw it.
Result corruption(const ActiveTask& active, const Members& witnesses) {
  std::vector<Suspect> named;
  for (const MemberState* member : witnesses) {
    for (const Suspect& part : wrong_data_of(*member)->suspects)
      named.push_back({member->assigned.host, part.part});
  }
  const MemberState& first = *witnesses.front();
  Result result = *wrong_data_of(first);
  result.suspects = named.empty() ? parts_of(active, everyone(active)) : without_repeats(std::move(named));
  if (first.checkpoint) result.details = first.checkpoint->details;
  return result;
}

// A collective is as fast as its slowest member.
Result slowest(const ActiveTask& active, const std::vector<const Result*>& results) {
  const bool lower_is_better = active.task.test->lower_is_better;
  Result result =
      **std::min_element(results.begin(), results.end(), [&](const Result* left, const Result* right) {
        return lower_is_better ? left->value > right->value : left->value < right->value;
      });
  result.reduced = !active.left_out.empty();
  if (results.size() > 1) {
    result.role_values.clear();
    for (const Result* own : results) result.role_values.push_back(static_cast<float>(own->value));
  }
  if (results.size() == 2 || result.reduced) {
    Json details = result.details.parse();
    if (results.size() == 2) details["each_side"] = {results[0]->value, results[1]->value};
    if (result.reduced) details["left_out"] = active.left_out;
    result.details = details;
  }
  return result;
}

// A long task's members each have a story of their own, and it is kept however the task ends.
Result with_members(const ActiveTask& active, Result result) {
  Json stories = Json::array();
  for (const MemberState& member : active.members) {
    if (member.checkpoint) stories.push_back(member.checkpoint->details.parse());
  }
  if (active.members.size() < 2 || stories.empty()) return result;
  Json details = result.details.parse();
  details["members"] = std::move(stories);
  result.details = details;
  return result;
}

// In the order in which one cause explains the next. A member that is killed takes its GPU's memory with it,
// which its peers may report as a fault of their own.
Members first_to_fail(const ActiveTask& active) {
  using Cause = bool (*)(const MemberOutcome&);
  constexpr std::array<Cause, 6> causes{
      [](const MemberOutcome& own) { return own.killed; },
      [](const MemberOutcome& own) { return own.result.fault && !own.remote; },
      [](const MemberOutcome& own) { return own.setup.has_value(); },
      [](const MemberOutcome& own) { return own.result.status == Status::not_run; },
      [](const MemberOutcome& own) { return own.result.status == Status::not_applicable; },
      [](const MemberOutcome& own) { return own.remote; }};
  for (const Cause cause : causes) {
    if (Members failed = ended_with(active, cause); !failed.empty()) return failed;
  }
  return {};
}

Result failure(const ActiveTask& active, const Members& failed, const Inventory& inventory) {
  const MemberState& first = *failed.front();
  Result result = first.outcome->result;
  if (result.fault) {
    const bool could_be_anyone = first.outcome->remote || active.task.test->execution == Execution::ranks;
    result.suspects = parts_of(active, could_be_anyone ? everyone(active) : failed);
  }
  if (!first.outcome->remote && result.status != Status::not_applicable)
    result.reason = reported_by(active, failed, inventory) + result.reason;
  if (first.checkpoint) result.details = first.checkpoint->details;
  return result;
}

Result merge_outcomes(const ActiveTask& active, const Inventory& inventory) {
  if (const Members saw = witnesses(active); !saw.empty()) {
    Result result = corruption(active, saw);
    result.reason = reported_by(active, saw, inventory) + result.reason;
    return result;
  }
  if (const Members failed = first_to_fail(active); !failed.empty())
    return failure(active, failed, inventory);
  std::vector<const Result*> results;
  results.reserve(active.members.size());
  for (const MemberState& member : active.members) results.push_back(&member.outcome.value().result);
  return slowest(active, results);
}

// Wrong data that an earlier launch saw stands, even if its GPU has since been left out.
Result with_earlier_wrong_data(const ActiveTask& active, Result result) {
  if (!active.earlier || !active.earlier->fault || result.fault == Kind::corrupt) return result;
  Result wrong = *active.earlier;
  wrong.is_checkpoint = false;
  if (!result.details.empty()) wrong.details = result.details;
  return wrong;
}

const char* words_for(const ActiveTask& active) {
  if (active.phase == Phase::connecting && active.task.test->execution == Execution::worker_per_end)
    return "mapping the other GPU's memory";
  constexpr std::array words{"starting the workers", "starting CUDA and preparing buffers",
                             "connecting through NCCL", "measuring"};
  return words.at(static_cast<std::size_t>(active.phase));
}

}  // namespace

Result final_result(const ActiveTask& active, const Inventory& inventory) {
  return with_earlier_wrong_data(active, with_members(active, merge_outcomes(active, inventory)));
}

Result timeout_result(const ActiveTask& active, const Inventory& inventory) {
  // While a worker has yet to start, the others have had no deadline.
  const Stage holding_up = active.phase == Phase::starting_workers ? Stage::starting : Stage::working;
  Members late = members_where(active, [&](const MemberState& member) { return member.stage == holding_up; });
  if (late.empty())
    late = members_where(active, [](const MemberState& member) { return member.stage != Stage::done; });
  Result result{
      .status = Status::timed_out,
      .fault = Kind::hang,
      .reason = fmt::format("no result in {}, while {}", format_time(active.limit), words_for(active)),
      .suspects = parts_of(active, late)};
  if (late.size() < active.members.size()) {
    result.reason += fmt::format(": {} never {}", names_of(result.suspects, inventory),
                                 active.count(Stage::done) > 0 ? "finished" : "arrived");
  }
  if (const Members saw = witnesses(active); !saw.empty())
    result.reason += "; before that, " + wrong_data_of(*saw.front())->reason;
  if (late.front()->checkpoint) result.details = late.front()->checkpoint->details;
  return with_earlier_wrong_data(active, with_members(active, result));
}

Result result_so_far(const ActiveTask& active) {
  std::vector<const Result*> results;
  for (const MemberState& member : active.members) {
    if (member.checkpoint) results.push_back(&*member.checkpoint);
  }
  const Members saw = witnesses(active);
  Result result = !saw.empty() ? corruption(active, saw)
                               : Result{.reason = "cut short; the details hold what was measured until then",
                                        .details = slowest(active, results).details};
  result = with_earlier_wrong_data(active, with_members(active, std::move(result)));
  result.is_checkpoint = true;
  return result;
}

Result skipped_result(const Skip& skip, Result earlier) {
  if (!earlier.is_checkpoint) return {.status = skip.status, .reason = skip.reason};
  earlier.is_checkpoint = false;
  if (!earlier.fault) earlier.reason = "cut short, since " + skip.reason;
  return earlier;
}

}  // namespace shakedown::run
