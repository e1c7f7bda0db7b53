#include "run/active_task.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/text.hpp"

namespace shakedown::run {
namespace {

using MemberState = ActiveTask::MemberState;
using Members = std::vector<const MemberState*>;

template <typename Predicate>
Members members_where(const ActiveTask& active, Predicate predicate) {
  Members found;
  for (const MemberState& member : active.members) {
    if (predicate(member)) found.push_back(&member);
  }
  return found;
}

std::vector<Suspect> parts_of(const ActiveTask& active, const Members& members) {
  std::vector<Suspect> parts;
  std::set<Suspect> seen;
  const auto add = [&](Suspect part) {
    if (seen.insert(part).second) parts.push_back(std::move(part));
  };
  for (const MemberState* member : members) {
    const Member& assigned = member->assigned;
    if (member->result && !member->result->suspects.empty()) {
      for (const Suspect& named : member->result->suspects) add({assigned.host, named.part});
    } else if (!assigned.gpus.empty()) {
      for (const int gpu : assigned.gpus) add({assigned.host, gpu_part(gpu)});
    } else {
      add({assigned.host, active.task.test->parts.empty() ? "" : active.task.test->parts.front()});
    }
  }
  return parts;
}

std::string names_of(const std::vector<Suspect>& parts, const Inventory& inventory) {
  std::vector<std::string> names;
  names.reserve(parts.size());
  for (const Suspect& part : parts)
    names.push_back(inventory.hosts[part.host].name + (part.part.empty() ? "" : " " + part.part));
  return join_some(names);
}

// A collective is as fast as its slowest member.
Result slowest(const ActiveTask& active, const std::vector<const Result*>& results) {
  const bool lower_is_better = active.task.test->lower_is_better;
  Result result =
      **std::min_element(results.begin(), results.end(), [&](const Result* left, const Result* right) {
        return lower_is_better ? left->value > right->value : left->value < right->value;
      });
  result.reduced = !active.left_out.empty();
  if (results.size() == 2 || result.reduced) {
    Json details = result.details.parse();
    if (results.size() == 2) details["each_side"] = {results[0]->value, results[1]->value};
    if (result.reduced) details["left_out"] = active.left_out;
    result.details = details;
  }
  return result;
}

// Wrong data that a member has reported stands, however the task ends.
std::optional<Result> earlier_corruption(const ActiveTask& active) {
  const Members wrong = members_where(
      active, [](const MemberState& member) { return member.checkpoint && member.checkpoint->fault; });
  if (wrong.empty()) return std::nullopt;
  Result result = *wrong.front()->checkpoint;
  result.suspects = parts_of(active, wrong);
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

}  // namespace

std::size_t ActiveTask::count(Stage stage) const {
  return static_cast<std::size_t>(std::count_if(
      members.begin(), members.end(), [&](const MemberState& member) { return member.stage == stage; }));
}

bool ActiveTask::is_doomed() const {
  bool has_wrong_data = false;
  for (const MemberState& member : members) {
    if (!member.result || member.remote || member.result->status == Status::measured) continue;
    if (member.result->fault != Kind::corrupt) return true;
    has_wrong_data = true;
  }
  // Wrong data is mostly reported at the end, when the others have their own findings still to give.
  return has_wrong_data && count(Stage::ready) + count(Stage::arrived) > 0;
}

Result ActiveTask::outcome(const Inventory& inventory) const {
  return with_members(*this, merge_results(inventory));
}

Result ActiveTask::merge_results(const Inventory& inventory) const {
  const auto with_fault = [&](Kind kind, bool remote) {
    return members_where(*this, [&](const MemberState& member) {
      return member.result && member.result->fault == kind && member.remote == remote;
    });
  };
  for (const Kind kind : {Kind::corrupt, Kind::crash}) {
    const Members failed = with_fault(kind, false);
    if (failed.empty()) continue;
    Result result = *failed.front()->result;
    const bool over_the_wire = task.test->execution == Execution::ranks;
    result.suspects = parts_of(
        *this, over_the_wire ? members_where(*this, [](const MemberState&) { return true; }) : failed);
    if (members.size() > 1)
      result.reason = fmt::format("on {}: {}", names_of(parts_of(*this, failed), inventory), result.reason);
    if (failed.front()->checkpoint) result.details = failed.front()->checkpoint->details;
    return result;
  }
  if (const auto corrupt = earlier_corruption(*this)) return *corrupt;
  const Members skipped = members_where(*this, [](const MemberState& member) {
    return member.result && !member.result->fault && member.result->status != Status::measured;
  });
  if (!skipped.empty()) return *skipped.front()->result;
  if (const Members remote = with_fault(Kind::crash, true); !remote.empty()) {
    Result result = *remote.front()->result;
    result.suspects = parts_of(*this, members_where(*this, [](const MemberState&) { return true; }));
    return result;
  }
  std::vector<const Result*> results;
  results.reserve(members.size());
  for (const MemberState& member : members) results.push_back(&member.result.value());
  return slowest(*this, results);
}

Result ActiveTask::timeout(const Inventory& inventory, Seconds limit) const {
  Members late = members_where(*this, [](const MemberState& member) {
    return member.stage == Stage::starting || member.stage == Stage::working;
  });
  if (late.empty())
    late = members_where(*this, [](const MemberState& member) { return member.stage != Stage::done; });
  Result result{.status = Status::timed_out,
                .fault = Kind::hang,
                .reason = "no result in " + format_time(limit),
                .suspects = parts_of(*this, late)};
  if (late.size() < members.size()) {
    result.reason += fmt::format(": {} never {}", names_of(result.suspects, inventory),
                                 count(Stage::done) > 0 ? "finished" : "arrived");
  }
  if (const auto corrupt = earlier_corruption(*this)) result.reason += "; before that, " + corrupt->reason;
  if (late.front()->checkpoint) result.details = late.front()->checkpoint->details;
  return with_members(*this, result);
}

Result ActiveTask::so_far() const {
  if (const auto corrupt = earlier_corruption(*this)) return with_members(*this, *corrupt);
  std::vector<const Result*> results;
  for (const MemberState& member : members) {
    if (member.checkpoint) results.push_back(&*member.checkpoint);
  }
  return with_members(*this, {.reason = "cut short; the details hold what was measured until then",
                              .details = slowest(*this, results).details});
}

}  // namespace shakedown::run
