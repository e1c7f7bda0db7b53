#include <fmt/core.h>

#include "core/text.hpp"
#include "judge/gpu_state_checks.hpp"
#include "judge/inspection.hpp"
#include "judge/xid_checks.hpp"
#include "model/names.hpp"
#include "model/typed_readings.hpp"

namespace shakedown::judge {
namespace {

std::string text_of(const std::optional<int>& number) { return number ? std::to_string(*number) : "unknown"; }

// The hardware may be fine, so this is no reason to drain the host, but its figures prove nothing.
void check_other_processes(const GpuInspection& at) {
  const Rule rule{
      "other processes on the GPUs", Bound::at_most, 0, "processes", "any spoils the figures", true};
  std::optional<int> others = at.own.before.other_processes;
  if (at.own.after) others = std::max(others, at.own.after->other_processes);
  for (const auto& [task, telemetry] : at.own.telemetry) others = std::max(others, telemetry.other_processes);
  if (!others) return at.all.log.skip(rule, at.part, Gap::unreadable);
  if (!at.all.log.breaks(rule, at.part, *others)) return;
  at.add(Severity::warn, Kind::setup,
         fmt::format("{} other process{} had this GPU open, so its speeds were not judged", *others,
                     *others == 1 ? "" : "es"),
         "stop what nvidia-smi lists on this GPU, then run again", {}, every_resource)
      .in_doubt = {at.part.host};
}

// Whether any test saw why the clocks were what they were.
bool knows_throttles(const GpuEvidence& own) {
  return std::any_of(own.telemetry.begin(), own.telemetry.end(), [](const auto& reading) {
    const std::map<Throttle, int> throttles = throttles_of(reading.second);
    return !throttles.contains(Throttle::unknown) ||
           throttles.at(Throttle::unknown) < reading.second.readings;
  });
}

// Whether `count` readings out of a test's `readings` are more than a passing event.
bool lasts(int count, int readings) { return count > 1 && 4 * count >= readings; }

// Being at the power cap is what a healthy GPU does at full load, so it is no reason here.
void check_throttling(const GpuInspection& at) {
  std::map<Throttle, int> reasons;
  const std::pair<std::size_t, Telemetry>* worst = nullptr;
  int most = 0;
  bool is_sustained = false;
  for (const auto& reading : at.own.telemetry) {
    for (const auto& [reason, count] : throttles_of(reading.second)) {
      if (reason == Throttle::power_cap || reason == Throttle::clocks_set_by_user ||
          reason == Throttle::unknown)
        continue;
      reasons[reason] += count;
      // The hardware steps in for heat or power only near its limits. The driver's thermal control may trim
      // a moment, and a plain slowdown is also reported while the clocks change.
      const bool is_grave = reason == Throttle::hardware_thermal || reason == Throttle::power_brake;
      is_sustained |= is_grave ? reasons[reason] > 1 || count == reading.second.readings
                               : lasts(count, reading.second.readings);
      if (count > most) std::tie(most, worst) = std::pair{count, &reading};
    }
  }
  const Rule rule{"throttling", Bound::at_most, 0, "readings",
                  "a slowdown fails if it lasts, and else warns"};
  if (worst == nullptr) {
    if (knows_throttles(at.own)) {
      at.all.log.record(rule, at.part, 0, Outcome::pass);
    } else {
      at.all.log.skip(rule, at.part, reading_gap(at.own.planned.telemetry, !at.own.telemetry.empty()));
    }
    return;
  }
  at.all.log.record(rule, at.part, most, is_sustained ? Outcome::fail : Outcome::warn);
  std::vector<std::string> names;
  names.reserve(reasons.size());
  for (const auto& [reason, count] : reasons) names.emplace_back(name_of(reason));
  const Telemetry& seen = worst->second;
  at.add(is_sustained ? Severity::fail : Severity::warn, Kind::throttled,
         fmt::format(
             "throttled ({}) in {} of {} readings during {}: SM clock down to {} MHz of {}, at up to {} C",
             join(names), most, seen.readings, at.all.evidence.run.tasks[worst->first].test->name,
             text_of(seen.lowest_sm_mhz), text_of(at.own.before.max_sm_mhz), text_of(seen.peak_celsius)),
         reasons.contains(Throttle::power_brake) ? "check the power supplies and their cables"
                                                 : "check the fans, the airflow and the heat sink's seating",
         {worst->first}, downstream_of(Resource::compute));
}

void check_settings(const GpuInspection& at) {
  const GpuState& state = at.own.before;
  CheckLog& log = at.all.log;
  const Rule power{"power limit", Bound::at_least,     state.default_power_limit_w,
                   "W",           "the GPU's default", true};
  if (!state.power_limit_w || !state.default_power_limit_w) {
    log.skip(power, at.part, Gap::unreadable);
  } else if (log.breaks(power, at.part, *state.power_limit_w)) {
    at.add(Severity::warn, Kind::throttled,
           fmt::format("the power limit is {:.0f} W, under the default of {:.0f} W", *state.power_limit_w,
                       *state.default_power_limit_w),
           "have an administrator restore the limit, unless it is intended", {}, {Resource::compute});
  }
  const Rule clocks{.name = "clock settings", .source = "none holds the clocks down", .only_warns = true};
  const bool are_held =
      std::any_of(at.own.telemetry.begin(), at.own.telemetry.end(), [](const auto& reading) {
        return throttles_of(reading.second).contains(Throttle::clocks_set_by_user);
      });
  if (!are_held && !knows_throttles(at.own)) {
    log.skip(clocks, at.part, reading_gap(at.own.planned.telemetry, !at.own.telemetry.empty()));
  } else if (log.mismatches(clocks, at.part, are_held)) {
    at.add(Severity::warn, Kind::throttled, "the clocks are held down by a setting",
           "have an administrator reset the clocks, unless that is intended", {}, {Resource::compute});
  }
  const Rule ecc{.name = "ECC mode", .source = "ECC is on", .only_warns = true};
  if (!state.ecc_enabled) {
    log.skip(ecc, at.part, Gap::unreadable);
  } else if (log.mismatches(ecc, at.part, !*state.ecc_enabled)) {
    at.add(Severity::warn, Kind::setup, "ECC is off, so memory errors go uncounted",
           "have an administrator turn ECC on");
  }
  if (at.gpu.mig) {
    at.add(Severity::warn, Kind::setup, "this is a MIG slice, so no floor for a whole GPU was applied",
           "turn MIG off to accept the whole GPU");
  }
}

void note_unknowns(const GpuInspection& at) {
  const GpuEvidence& own = at.own;
  std::vector<std::string> unknown;
  const auto unless = [&](bool known, const char* what) {
    if (!known) unknown.emplace_back(what);
  };
  unless(own.expected_c2c || own.before.link_capable, "PCIe link state");
  unless(!own.expected_c2c || own.before.c2c, "C2C link state");
  unless(own.before.nvlinks_up.has_value(), "NVLink state");
  if (own.after) {
    const auto has = [&](GpuCounter counter) { return read_counter(*own.after, counter).has_value(); };
    unless(has(GpuCounter::ecc_uncorrected), "ECC errors");
    unless(has(GpuCounter::remapped_rows), "remapped rows");
    unless(has(GpuCounter::pcie_replays), "PCIe replays");
    unless(has(GpuCounter::nvlink_crc_errors) || own.after->nvlinks_up.value_or(0) == 0, "NVLink errors");
    unless(own.after->other_processes.has_value(), "other processes");
    const Telemetry& loaded = own.telemetry.empty() ? Telemetry{} : own.telemetry.back().second;
    unless(!throttles_of(loaded).contains(Throttle::unknown), "throttle reasons");
    unless(loaded.peak_celsius.has_value(), "temperature");
  }
  if (unknown.empty()) return;
  at.add(Severity::warn, Kind::setup, "these could not be read: " + join(unknown),
         "check nvidia-smi -q; a VM or container may hide these");
}

}  // namespace

void inspect_gpus(Inspection& inspection) {
  const NvlinkSpeeds nvlink_speeds = nvlink_speeds_of(inspection.evidence);
  for (std::size_t host = 0; host < inspection.hosts.size(); ++host) {
    if (inspection.hosts[host].gpus.empty())
      inspection.log.skip({"GPU links, throttling and errors"}, whole_host(host), Gap::no_gpu);
    for (const Gpu& gpu : inspection.hosts[host].gpus) {
      const GpuInspection at{inspection, part_of(host, ComponentKind::gpu, gpu.index), gpu,
                             inspection.evidence.gpus[host].at(gpu.index)};
      check_other_processes(at);
      inspect_gpu_links(at);
      check_throttling(at);
      check_settings(at);
      inspect_gpu_errors(at);
      inspect_gpu_state(at, nvlink_speeds);
      note_unknowns(at);
    }
  }
  inspect_xids(inspection);
  inspect_aer_counters(inspection);
  inspect_soaked_gpus(inspection);
}

}  // namespace shakedown::judge
