#include <fmt/core.h>

#include "core/text.hpp"
#include "judge/inspection.hpp"
#include "model/typed_readings.hpp"

namespace shakedown::judge {
namespace {

constexpr double port_errors_per_hour = 100;

class CounterCheck {
 public:
  CounterCheck(Inspection& all, const Component& part, const Nic& nic)
      : all_{all}, part_{part}, nic_{nic}, own_{all.evidence.nics[part.host].at(nic.index)} {}

  void check_all() {
    check_errors();
    check_losses();
    note_full_counters();
  }

 private:
  Case& add(Severity severity, Kind kind, std::string message, std::string fix) {
    Case& found = all_.add(part_, severity, kind, std::move(message), std::move(fix));
    if (own_.after) found.finding.results = {own_.after_task};
    return found;
  }

  // Nothing if the counter was not read before the run, or was full by then.
  static std::optional<double> growth_of(const PortCounter& counter, const NicState& start) {
    const auto before = start.counters.find(counter.name);
    if (before == start.counters.end() || (counter.is_full && counter.count == before->second))
      return std::nullopt;
    // A fabric manager may clear the counters at any time.
    return counter.count < before->second ? counter.count : counter.count - before->second;
  }

  struct Worst {
    Rule rule;
    std::optional<double> growth;
    Outcome outcome = Outcome::pass;
  };
  // What the port counted during one run.
  struct Counted {
    Outcome outcome() const { return std::max(errors.outcome, drops.outcome); }

    Worst errors;
    Worst drops;
    std::vector<std::string> grown;
    std::size_t task = 0;
  };

  Counted count(const Interval<NicState>& interval, Seconds elapsed) const {
    Counted counted{.errors = {error_rate_rule(elapsed, "RDMA port errors", all_.order.limits.port_errors,
                                               port_errors_per_hour, port_errors_per_hour)},
                    .drops = {{"RDMA link drops", Bound::at_most, 0, "drops", "none is allowed"}},
                    .task = interval.task};
    for (const PortCounter& counter : counters_of(interval.after)) {
      if (counter.counts_losses) continue;
      const std::optional<double> growth = growth_of(counter, interval.before);
      Worst& worst = counter.counts_link_drops ? counted.drops : counted.errors;
      worst.growth = std::max(worst.growth, growth);
      if (!(growth > 0.0)) continue;
      counted.grown.push_back(
          fmt::format("{} by {:.0f}{}", counter.name, *growth, counter.is_full ? " or more" : ""));
      const bool fails = growth > worst.rule.limit || counter.is_full;
      worst.outcome = std::max(worst.outcome, fails ? Outcome::fail : Outcome::warn);
    }
    return counted;
  }

  // Of a sign-off's runs, the one that came off worst counts.
  void check_errors() {
    std::vector<Interval<NicState>> intervals = own_.earlier;
    if (own_.after) intervals.push_back({own_.before, *own_.after, own_.after_task});
    Counted counted = count({}, all_.evidence.elapsed);
    for (const Interval<NicState>& interval : intervals) {
      Counted next = count(interval, all_.evidence.elapsed_around(interval.task));
      if (next.outcome() >= counted.outcome()) counted = std::move(next);
    }
    for (const Worst* worst : {&counted.errors, &counted.drops}) {
      if (worst->growth) {
        all_.log.record(worst->rule, part_, *worst->growth, worst->outcome);
      } else {
        all_.log.skip(worst->rule, part_, reading_gap(own_.after_is_planned, !intervals.empty()));
      }
    }
    if (counted.grown.empty()) return;
    Case& found = add(counted.outcome() == Outcome::fail ? Severity::fail : Severity::warn, Kind::errors,
                      "the port's counters grew during the run: " + join(counted.grown),
                      "clean or replace the cable and its optics");
    found.finding.results = {counted.task};
    found.explains = downstream_of(Resource::nic);
  }

  // A busy fabric or a bad partner causes these too, so they only warn.
  void check_losses() {
    Rule rule = error_rate_rule(all_.evidence.elapsed, "RDMA timeouts and drops",
                                all_.order.limits.port_errors, port_errors_per_hour, port_errors_per_hour);
    rule.only_warns = true;
    std::optional<double> most;
    std::string name;
    for (const PortCounter& counter : counters_of(own_.after.value_or(NicState{}))) {
      if (!counter.counts_losses || growth_of(counter, own_.before) <= most) continue;
      most = growth_of(counter, own_.before);
      name = counter.name;
    }
    if (!most || !all_.log.breaks(rule, part_, *most)) return;
    add(Severity::warn, Kind::errors,
        fmt::format("packets to or from {} were lost: {} grew by {:.0f}", nic_.device, name, *most),
        "if other adapters show the same, check the fabric's congestion control; if not, this one's "
        "cable");
  }

  void note_full_counters() {
    if (!own_.after || is_port_active(*own_.after) != true) return;
    std::vector<std::string> full;
    for (const PortCounter& counter : counters_of(own_.before)) {
      if (counter.is_full) full.push_back(counter.name);
    }
    if (full.empty()) return;
    add(Severity::warn, Kind::setup,
        "counters that were full before the run cannot show new errors: " + join(full),
        "have an administrator clear them with `perfquery -R`, then run again")
        .in_doubt = {part_.host};
  }

  Inspection& all_;
  Component part_;
  const Nic& nic_;
  const NicEvidence& own_;
};

}  // namespace

void inspect_port_counters(Inspection& inspection, const Component& part, const Nic& nic) {
  CounterCheck{inspection, part, nic}.check_all();
}

}  // namespace shakedown::judge
