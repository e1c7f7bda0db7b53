#include "run/active_task.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace shakedown::run {

void ActiveTask::allow(Seconds time, Seconds now) {
  limit = time;
  deadline = now + time;
}

void ActiveTask::resume_members() {
  for (MemberState& member : members) member.stage = Stage::working;
}

void ActiveTask::go_on_from(const Result& checkpoint) {
  earlier = checkpoint;
  const Json details = checkpoint.details.parse();
  const Json stories = details.value("members", Json::array({details}));
  for (MemberState& member : members) {
    const Member& assigned = member.assigned;
    const auto own = std::ranges::find_if(stories, [&](const Json& story) {
      return assigned.gpus.empty() ? story.value("nic", -1) == assigned.nic
                                   : story.value("gpu", -1) == assigned.gpus.front();
    });
    if (own != stories.end()) member.checkpoint = Result{.details = *own};
  }
}

void ActiveTask::on_launch(Seconds now) { allow(limits.start_up(), now); }

void ActiveTask::on_started(MemberState& member, Seconds now) {
  member.stage = Stage::working;
  if (count(Stage::starting) > 0) return;
  phase = connects ? Phase::preparing : Phase::measuring;
  allow(connects ? limits.connecting(members.size()) : limits.task, now);
}

void ActiveTask::on_all_gathered() {
  if (phase == Phase::preparing) phase = Phase::connecting;
  resume_members();
}

void ActiveTask::on_common_start(Seconds now) {
  phase = Phase::measuring;
  allow(limits.task, now);
  resume_members();
}

void ActiveTask::on_checkpoint(MemberState& member, Result so_far, Seconds now) {
  member.checkpoint = std::move(so_far);
  on_sign_of_life(now);
}

// A long task proves that it is alive as it goes, so a hang need not wait for its end.
void ActiveTask::on_sign_of_life(Seconds now) {
  if (!has_failed()) allow(limits.task, now);
}

void ActiveTask::on_ended(MemberState& member, MemberOutcome outcome, Seconds now) {
  // Wrong data is reported at the end, when nobody needs this member any more.
  const bool left_early = outcome.result.status != Status::measured && outcome.result.fault != Kind::corrupt;
  // Until they connect, the others do not depend on it, and will fail or arrive by themselves.
  const bool strands_others = !connects || phase >= Phase::connecting;
  if (left_early && strands_others) deadline = std::min(deadline, now + limits.grace());
  member.stage = Stage::done;
  member.outcome = std::move(outcome);
}

std::size_t ActiveTask::count(Stage stage) const {
  return static_cast<std::size_t>(std::ranges::count(members, stage, &MemberState::stage));
}

bool ActiveTask::has_a_checkpoint() const {
  return std::ranges::any_of(members,
                             [](const MemberState& member) { return member.checkpoint.has_value(); });
}

bool ActiveTask::has_failed() const {
  return std::ranges::any_of(members, [](const MemberState& member) {
    return member.outcome && member.outcome->result.status != Status::measured;
  });
}

bool ActiveTask::is_over() const {
  return count(Stage::done) == members.size() ||
         (has_failed() && count(Stage::starting) + count(Stage::working) == 0);
}

}  // namespace shakedown::run
