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
  explicit ErrorCheck(const GpuInspection& at) : at_{at}, own_{at.own}, limits_{at.all.order.limits} {}

  void check_memory() {
    hold_growth(none_of("uncorrected ECC errors", "errors"), growth(GpuCounter::ecc_uncorrected),
                "uncorrected ECC errors during the run");
    hold(none_of("earlier uncorrected ECC errors", "errors", true),
         read_counter(own_.before, GpuCounter::ecc_uncorrected), "uncorrected ECC errors before the run");
    hold_growth(none_of("corrected ECC errors", "errors", true), growth(GpuCounter::ecc_corrected),
                "corrected ECC errors during the run");
    hold_growth(none_of("newly remapped rows", "rows"), growth(GpuCounter::remapped_rows),
                "memory rows remapped during the run");
    const bool is_stated = limits_.remapped_rows != Limits{}.remapped_rows;
    hold({"remapped rows", Bound::at_most, limits_.remapped_rows, "rows",
          is_stated ? from_the_order : "the default for a GPU's whole life"},
         latest(GpuCounter::remapped_rows), "remapped memory rows in all");
    hold(none_of("failed row remapping", "failures"), latest(GpuCounter::remap_failed),
         "row remapping that failed");
    hold(none_of("pending row remapping", "remappings", true), latest(GpuCounter::remap_pending),
         "row remapping that waits for a reset");
  }

  void check_pcie() {
    const double share =
        own_.expected_link.value_or(replay_reference_link).gb_per_s() / replay_reference_link.gb_per_s();
    hold_growth(error_rate_rule(at_.all.evidence.elapsed, "PCIe replays", limits_.pcie_replays,
                                replays_in_a_short_run, replays_per_hour * share),
                growth(GpuCounter::pcie_replays), "PCIe replays during the run");
  }

  void check_nvlinks() {
    if (own_.before.nvlinks_up == 0) return;
    std::optional<double> errors = growth(GpuCounter::nvlink_crc_errors);
    if (const auto replays = growth(GpuCounter::nvlink_replays)) errors = errors.value_or(0) + *replays;
    hold_growth(error_rate_rule(at_.all.evidence.elapsed, "NVLink errors", limits_.nvlink_errors,
                                nvlink_errors_per_hour, nvlink_errors_per_hour),
                errors, "NVLink CRC errors and replays during the run");
    hold_growth(none_of("NVLink recoveries", "recoveries"), growth(GpuCounter::nvlink_recoveries),
                "NVLink recoveries during the run");
  }

  void report() const {
    if (seen_.empty()) return;
    at_.add(severity_, Kind::errors, join(seen_),
            "send the vendor `nvidia-smi -q` for this GPU; for link errors, reseat it first",
            own_.after ? std::vector{own_.after_task} : std::vector<std::size_t>{});
  }

 private:
  std::optional<double> latest(GpuCounter counter) const {
    const auto last = own_.after ? read_counter(*own_.after, counter) : std::nullopt;
    return last ? last : read_counter(own_.before, counter);
  }

  std::optional<double> growth(GpuCounter counter) const {
    const auto first = read_counter(own_.before, counter);
    const auto last = own_.after ? read_counter(*own_.after, counter) : std::nullopt;
    return first && last ? std::optional{std::max(*last - *first, 0.0)} : std::nullopt;
  }

  void hold(const Rule& rule, std::optional<double> count, const char* what, Gap gap = Gap::unreadable) {
    if (!count) return at_.all.log.skip(rule, at_.part, gap);
    if (!at_.all.log.breaks(rule, at_.part, *count)) return;
    seen_.push_back(fmt::format("{:.0f} {}", *count, what));
    if (rule.limit > 0.0) seen_.back() += fmt::format(" (the limit is {:.0f})", *rule.limit);
    severity_ = std::max(severity_, rule.severity());
  }

  void hold_growth(const Rule& rule, std::optional<double> count, const char* what) {
    hold(rule, count, what, reading_gap(own_.planned.gpu_state, own_.after.has_value()));
  }

  const GpuInspection& at_;
  const GpuEvidence& own_;
  const Limits& limits_;
  std::vector<std::string> seen_;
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
