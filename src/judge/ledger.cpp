#include "judge/ledger.hpp"

#include <tuple>

#include "core/text.hpp"

namespace shakedown::judge {
namespace {

double margin_of(double speed, const Limit& limit) {
  return limit.decisive() > 0 ? std::min(speed / limit.decisive() - 1, 1e6) : 1e6;
}

std::string where(const Run& run, std::size_t task) {
  const Route route = route_of(run.inventory, run.tasks[task]);
  if (route.span == Span::many_hosts) return count_of(route.ends.size(), "host");
  std::string text = place_of(run.inventory, route.ends.front());
  if (route.ends.size() == 2)
    text += route.span == Span::parts ? ", " + label_of(route.ends[1])
                                      : ", " + place_of(run.inventory, route.ends[1]);
  return text;
}

class Ledger {
 public:
  Ledger(const Run& run, const Standards& standards, const Severities& severities, Judgement& judgement)
      : run_{run}, standards_{standards}, severities_{severities}, judgement_{judgement} {}

  void record(const Cohort& cohort, const Limit& limit) {
    const std::size_t index = check_for(*run_.tasks[cohort.first_task].test, limit);
    Check& check = judgement_.checks[index];
    std::optional<std::size_t> worst;
    for (const std::size_t task : cohort.tasks) {
      const double margin = margin_of(speed_of(run_, task), limit);
      TightestCheck& tightest = judgement_.tightest[task];
      if (tightest.check < 0 || margin < tightest.margin)
        tightest = {static_cast<int>(index), static_cast<float>(margin)};
      ++check.count;
      check.outcome = std::max(check.outcome, outcome_of(task, limit));
      if (check.margin && margin >= *check.margin) continue;
      check.margin = margin;
      worst = task;
    }
    if (!worst) return;
    check.worst = run_.results[*worst].value;
    check.where = where(run_, *worst);
  }

 private:
  std::size_t check_for(const Test& test, const Limit& limit) {
    const double value = test.lower_is_better ? 1 / std::max(limit.decisive(), 1e-300) : limit.decisive();
    const auto [number, is_new] = numbers_.try_emplace(
        {test.metric, test.bytes, limit.against, value, limit.source}, judgement_.checks.size());
    if (is_new) {
      judgement_.checks.push_back({.name = test.metric,
                                   .against = limit.against,
                                   .bytes = test.bytes,
                                   .limit = value,
                                   .only_warns = !limit.fail,
                                   .unit = test.unit,
                                   .source = limit.source});
    }
    return number->second;
  }

  // A check is no worse than the finding that it led to, which has had its retests.
  Outcome outcome_of(std::size_t task, const Limit& limit) const {
    const auto finding = severities_.find(task);
    if (finding == severities_.end()) return Outcome::pass;
    const double speed = speed_of(run_, task);
    const std::optional<Shortfall> shortfall = standards_.assess(task);
    const bool decided = shortfall && shortfall->limit == &limit;
    if (!decided && speed >= limit.warn) return Outcome::pass;
    const bool fails = decided ? shortfall->severity == Severity::fail : speed < limit.fail;
    return fails && finding->second == Severity::fail ? Outcome::fail : Outcome::warn;
  }

  const Run& run_;
  const Standards& standards_;
  const Severities& severities_;
  Judgement& judgement_;
  std::map<std::tuple<std::string_view, Bytes, Against, double, std::string_view>, std::size_t> numbers_;
};

}  // namespace

void record_speed_checks(const Run& run, const Standards& standards, const Severities& severities,
                         Judgement& judgement) {
  judgement.tightest.resize(run.tasks.size());
  Ledger ledger{run, standards, severities, judgement};
  for (const Cohort& cohort : standards.cohorts()) {
    for (const Limit& limit : cohort.limits) ledger.record(cohort, limit);
  }
}

}  // namespace shakedown::judge
