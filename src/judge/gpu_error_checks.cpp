#include <fmt/core.h>

#include "core/text.hpp"
#include "judge/inspection.hpp"
#include "model/typed_readings.hpp"

namespace shakedown::judge {
namespace {

// DCGM allows 31 replays a minute on this link.
constexpr PcieLink replay_reference_link{5, 16};
constexpr double replays_per_hour = 31 * 60;
constexpr double replays_in_a_short_run = 80;
constexpr double nvlink_errors_per_hour = 100;

Rule none_of(const char* name, const char* unit, bool only_warns = false) {
  return {name, Bound::at_most, 0, unit, only_warns ? "any is worth a look" : "none is allowed", only_warns};
}

// One GPU's counters. Whatever they show makes one finding.
class ErrorCheck {
 public:
  explicit ErrorCheck(const GpuInspection& at)
      : at_{at}, own_{at.own}, limits_{at.all.order.limits}, intervals_{own_.earlier} {
    if (own_.after) intervals_.push_back({own_.before, *own_.after, own_.after_task});
  }

  void check_memory() {
    hold_growth(none_of("uncorrected ECC errors", "errors"), {GpuCounter::ecc_uncorrected},
                "uncorrected ECC errors during the run");
    hold(none_of("earlier uncorrected ECC errors", "errors", true),
         read_counter(own_.before, GpuCounter::ecc_uncorrected), "uncorrected ECC errors before the run");
    hold_growth(none_of("corrected ECC errors", "errors", true), {GpuCounter::ecc_corrected},
                "corrected ECC errors during the run");
    hold_growth(none_of("newly remapped rows", "rows"), {GpuCounter::remapped_rows},
                "memory rows remapped during the run");
    const bool is_stated = limits_.remapped_rows != Limits{}.remapped_rows;
    hold({"remapped rows", Bound::at_most, limits_.remapped_rows, "rows",
          is_stated ? from_the_order : "the default for a GPU's whole life"},
         latest(GpuCounter::remapped_rows), "remapped memory rows in all");
    hold(none_of("failed row remapping", "failures"), latest(GpuCounter::remap_failed),
         "row remapping that failed");
    hold(none_of("pending row remapping", "remappings", true), latest(GpuCounter::remap_pending),
         "row remapping that waits for a reset");
    seen_in_memory_ = seen_.size();
  }

  void check_pcie() {
    const double share =
        own_.expected_link.value_or(replay_reference_link).gb_per_s() / replay_reference_link.gb_per_s();
    const auto rule = [&](Seconds elapsed) {
      return error_rate_rule(elapsed, "PCIe replays", limits_.pcie_replays, replays_in_a_short_run,
                             replays_per_hour * share);
    };
    hold_rate(rule, {GpuCounter::pcie_replays}, "PCIe replays during the run");
  }

  void check_nvlinks() {
    if (own_.before.nvlinks_up == 0) return;
    const auto rule = [&](Seconds elapsed) {
      return error_rate_rule(elapsed, "NVLink errors", limits_.nvlink_errors, nvlink_errors_per_hour,
                             nvlink_errors_per_hour);
    };
    hold_rate(rule, {GpuCounter::nvlink_crc_errors, GpuCounter::nvlink_replays},
              "NVLink CRC errors and replays during the run");
    hold_growth(none_of("NVLink recoveries", "recoveries"), {GpuCounter::nvlink_recoveries},
                "NVLink recoveries during the run");
  }

  void report() const {
    if (seen_.empty()) return;
    std::vector<std::size_t> results{counted_by_.begin(), counted_by_.end()};
    if (results.empty() && own_.after) results = {own_.after_task};
    at_.add(severity_, Kind::errors, join(seen_), advice(), std::move(results));
  }

 private:
  using GpuCounters = std::initializer_list<GpuCounter>;

  std::string advice() const {
    if (seen_.size() == seen_in_memory_) return "send the vendor the output of `nvidia-smi -q` for this GPU";
    return fmt::format(
        "{}; if the link errors come back, send the vendor the output of `nvidia-smi -q` for this GPU",
        is_socketed(at_.gpu) ? "power-cycle the host" : "reseat the card");
  }

  std::optional<double> latest(GpuCounter counter) const {
    const auto last = own_.after ? read_counter(*own_.after, counter) : std::nullopt;
    return last ? last : read_counter(own_.before, counter);
  }

  // The sum over those that could be read.
  static std::optional<double> growth(const Interval<GpuState>& interval, GpuCounters counters) {
    std::optional<double> sum;
    for (const GpuCounter counter : counters) {
      const auto first = read_counter(interval.before, counter);
      const auto last = read_counter(interval.after, counter);
      if (first && last) sum = sum.value_or(0) + std::max(*last - *first, 0.0);
    }
    return sum;
  }

  void hold(const Rule& rule, std::optional<double> count, const char* what, Gap gap = Gap::unreadable) {
    if (!count) return at_.all.log.skip(rule, at_.part, gap);
    if (!at_.all.log.breaks(rule, at_.part, *count)) return;
    seen_.push_back(fmt::format("{:.0f} {}", *count, what));
    if (rule.limit > 0.0) seen_.back() += fmt::format(" (the limit is {:.0f})", *rule.limit);
    severity_ = std::max(severity_, rule.severity());
  }

  // Of a sign-off's runs, the one that came off worst counts.
  template <typename RuleFor>
  void hold_rate(RuleFor rule_for, GpuCounters counters, const char* what) {
    Rule rule = rule_for(at_.all.evidence.elapsed);
    std::optional<double> worst;
    std::size_t task = 0;
    for (const Interval<GpuState>& interval : intervals_) {
      const std::optional<double> count = growth(interval, counters);
      Rule own = rule_for(at_.all.evidence.elapsed_around(interval.task));
      if (!count || (worst && *count - *own.limit < *worst - *rule.limit)) continue;
      rule = std::move(own);
      worst = count;
      task = interval.task;
    }
    if (worst > rule.limit) counted_by_.insert(task);
    hold(rule, worst, what, reading_gap(own_.planned.gpu_state, !intervals_.empty()));
  }

  void hold_growth(const Rule& rule, GpuCounters counters, const char* what) {
    hold_rate([&](Seconds /*elapsed*/) { return rule; }, counters, what);
  }

  const GpuInspection& at_;
  const GpuEvidence& own_;
  const Limits& limits_;
  std::vector<Interval<GpuState>> intervals_;
  std::set<std::size_t> counted_by_;
  std::vector<std::string> seen_;
  std::size_t seen_in_memory_ = 0;  // These come first.
  Severity severity_ = Severity::warn;
};

}  // namespace

void inspect_gpu_errors(const GpuInspection& at) {
  ErrorCheck check{at};
  check.check_memory();
  check.check_pcie();
  check.check_nvlinks();
  check.report();
}

}  // namespace shakedown::judge
