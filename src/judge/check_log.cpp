#include "judge/check_log.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "model/unstarted_hosts.hpp"

namespace shakedown::judge {
namespace {

constexpr std::size_t most_places_named = 4;

const char* reason_for(Gap gap) {
  switch (gap) {
    case Gap::unreadable:
      return "it could not be read";
    case Gap::unfinished:
      return "the test that reads it did not finish";
    case Gap::no_health_suite:
      return "the run has no test of the health suite that reads it";
    case Gap::no_soak:
      return "the run has no soak";
    case Gap::short_soak:
      return "the soak was too short";
    case Gap::shared_gpu:
      return "several processes shared the GPU";
    case Gap::alone_in_soak:
      return "there are no peers to compare with";
    case Gap::not_ordered:
      return "no order states it";
    case Gap::limited_size:
      return "--size or --in-service limits it";
    case Gap::partial:
      return "--partial says that these hosts are only part of the order";
    case Gap::no_peers:
      return "no order states it, and there are no peers to compare with";
    case Gap::no_gpu:
      return "the job had no GPU";
    case Gap::no_nvlinks:
      return "none are up, and none are expected";
    case Gap::no_nvlink_fabric:
      return "only GPUs on an NVSwitch report it, from Hopper on";
    case Gap::before_nvlink_5:
      return "only GPUs with NVLink 5 or later report it";
    case Gap::no_ports:
      return "no RDMA port is in use";
    case Gap::mig_slice:
      return "a MIG slice is not a whole GPU";
  }
  return "";
}

Outcome outcome_of(const Rule& rule, bool is_broken) {
  return !is_broken ? Outcome::pass : rule.only_warns ? Outcome::warn : Outcome::fail;
}

}  // namespace

CheckLog::CheckLog(const Run& run) : run_{run}, is_plan_{!run.took && run.info.started.empty()} {}

bool CheckLog::breaks(const Rule& rule, const Component& part, double value) {
  const bool is_beyond = rule.bound == Bound::at_least ? value < *rule.limit : value > *rule.limit;
  record(rule, part, value, outcome_of(rule, is_beyond));
  return is_beyond;
}

bool CheckLog::mismatches(const Rule& rule, const Component& part, bool differs) {
  record(rule, part, 0, outcome_of(rule, differs));
  return differs;
}

void CheckLog::record(const Rule& rule, const Component& part, double value, Outcome outcome) {
  if (is_unstarted(part)) return;
  Tally& tally = topic_of(rule).tallies[{rule.source, rule.limit, rule.only_warns}];
  const bool is_further = rule.bound == Bound::at_least ? value < tally.worst : value > tally.worst;
  if (tally.count == 0) tally.rule = rule;
  if (tally.count == 0 || outcome > tally.outcome || (outcome == tally.outcome && is_further)) {
    tally.worst = value;
    tally.where = part;
    tally.outcome = outcome;
  }
  ++tally.count;
  if (outcome != Outcome::pass) ++tally.mismatches;
}

void CheckLog::skip(const Rule& rule, const Component& part, Gap gap) {
  if (is_unstarted(part)) return;
  if (is_plan_ && (gap == Gap::unreadable || gap == Gap::unfinished)) {
    record(rule, part, 0, Outcome::pass);
  } else {
    topic_of(rule).gaps[gap].push_back(part);
  }
}

void CheckLog::append_to(std::vector<Check>& checks, std::vector<NotChecked>& not_checked) const {
  for (const Topic& topic : topics_) {
    for (const auto& [key, tally] : topic.tallies) checks.push_back(summarize(tally));
    for (const auto& [gap, parts] : topic.gaps) {
      NotChecked& entry = not_checked.emplace_back(NotChecked{topic.name, reason_for(gap)});
      if (topic.tallies.empty() && topic.gaps.size() == 1) continue;
      std::vector<std::string> places;
      for (const Component& part : parts) places.push_back(place_of(run_.inventory, part));
      entry.reason = "on " + join_some(places, most_places_named) + ", " + entry.reason;
    }
  }
}

bool CheckLog::is_unstarted(const Component& part) const {
  return part.host < run_.inventory.hosts.size() && was_never_started(run_, part.host);
}

CheckLog::Topic& CheckLog::topic_of(const Rule& rule) {
  const auto known = std::ranges::find(topics_, rule.name, &Topic::name);
  return known != topics_.end() ? *known : topics_.emplace_back(Topic{rule.name});
}

Check CheckLog::summarize(const Tally& tally) const {
  const Rule& rule = tally.rule;
  const bool is_match = rule.bound == Bound::match;
  Check check{.name = rule.name,
              .against = rule.against,
              .limit = is_match ? 0 : rule.limit,
              .only_warns = rule.only_warns,
              .unit = is_match ? "mismatches" : rule.unit,
              .source = rule.source,
              .count = tally.count};
  if (is_plan_) return check;
  check.outcome = tally.outcome;
  check.worst = is_match ? static_cast<double>(tally.mismatches) : tally.worst;
  if (!is_match || tally.mismatches > 0) check.where = place_of(run_.inventory, tally.where);
  if (check.limit > 0.0)
    check.margin =
        rule.bound == Bound::at_least ? tally.worst / *rule.limit - 1 : 1 - tally.worst / *rule.limit;
  return check;
}

}  // namespace shakedown::judge
