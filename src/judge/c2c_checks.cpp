#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "judge/c2c.hpp"
#include "judge/inspection.hpp"

namespace shakedown::judge {
namespace {

void check_links(const GpuInspection& at, int expected) {
  const Rule rule{"C2C links up", Bound::at_least, expected, "links", "what the superchip has built in"};
  std::optional<int> up;
  const auto note = [&](const GpuState& state) {
    if (state.c2c) up = std::min(up.value_or(state.c2c->up), state.c2c->up);
  };
  note(at.own.before);
  if (at.own.after) note(*at.own.after);
  // A link that an earlier run lost under load is not cleared by coming up again.
  for (const auto& [before, after, task] : at.own.earlier) {
    if (before.c2c && after.c2c && after.c2c->up < before.c2c->up) note(after);
  }
  if (!up) return at.all.log.skip(rule, at.part, Gap::unreadable);
  if (!at.all.log.breaks(rule, at.part, *up)) return;
  at.add(Severity::fail, Kind::link_state,
         fmt::format("{} of {} C2C links to its Grace CPU are up", *up, expected),
         "check `nvidia-smi c2c -s` and power-cycle the host; if the links stay down, have the superchip "
         "replaced, since its CPU and GPU are one board",
         {}, downstream_of(Resource::pcie));
}

// A back-to-back replay is among the replays already.
std::optional<double> errors_during(const Interval<GpuState>& interval) {
  std::optional<double> sum;
  for (const char* name : {"c2c_crc_errors", "c2c_replays"}) {
    const auto first = interval.before.counters.find(name);
    const auto last = interval.after.counters.find(name);
    if (first != interval.before.counters.end() && last != interval.after.counters.end())
      sum = sum.value_or(0) + std::max(last->second - first->second, 0.0);
  }
  return sum;
}

// C2C is a kind of NVLink, and has the same limit. Of a sign-off's runs, the one that came off worst counts.
void check_errors(const GpuInspection& at) {
  constexpr double errors_per_hour = 100;
  const auto rule_for = [&](Seconds elapsed) {
    return error_rate_rule(elapsed, "C2C errors", at.all.order.limits.nvlink_errors, errors_per_hour,
                           errors_per_hour);
  };
  std::vector<Interval<GpuState>> intervals = at.own.earlier;
  if (at.own.after) intervals.push_back({at.own.before, *at.own.after, at.own.after_task});
  const Gap gap = reading_gap(at.own.planned.gpu_state, !intervals.empty());
  std::erase_if(intervals, [](const Interval<GpuState>& interval) { return !errors_during(interval); });
  if (intervals.empty()) return at.all.log.skip(rule_for(at.all.evidence.elapsed), at.part, gap);
  const auto worst = std::ranges::max_element(intervals, {}, [&](const Interval<GpuState>& interval) {
    return errors_during(interval).value_or(0) -
           rule_for(at.all.evidence.elapsed_around(interval.task)).limit.value_or(0);
  });
  const Rule rule = rule_for(at.all.evidence.elapsed_around(worst->task));
  const double errors = errors_during(*worst).value_or(0);
  if (!at.all.log.breaks(rule, at.part, errors)) return;
  at.add(
      Severity::fail, Kind::errors,
      fmt::format("{:.0f} C2C CRC errors and replays during the run (the limit is {:.0f})", errors,
                  rule.limit.value_or(0)),
      "send the vendor `nvidia-smi c2c -e` for this GPU; its C2C links are part of the superchip, so there "
      "is nothing to reseat",
      {worst->task}, downstream_of(Resource::pcie));
}

}  // namespace

void inspect_c2c(const GpuInspection& at, const C2cLinks& expected) {
  check_links(at, expected.up);
  check_errors(at);
}

}  // namespace shakedown::judge
