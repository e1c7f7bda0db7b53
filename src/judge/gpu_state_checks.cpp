// What the driver itself says of a GPU: the recovery and repairs that it needs, and its NVLinks' quality.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "judge/gpu_state_checks.hpp"

namespace shakedown::judge {
namespace {

constexpr int first_with_nvlink_5 = 100;
// Drivers differ by 6% in what they give for one speed, and the next speed down is a fifth less.
constexpr double least_share_of_usual_speed = 0.9;

template <typename Value>
struct Worst {
  std::optional<Value> value;
  std::vector<std::size_t> results;  // The task that read it, if any did.
};

// Of every reading of this GPU. A tie goes to the later one, which has a result to show.
template <typename Value, typename IsWorse = std::greater<>>
Worst<Value> worst_of(const GpuEvidence& own, std::optional<Value> GpuState::*reading,
                      IsWorse is_worse = {}) {
  Worst<Value> worst{own.before.*reading};
  const auto consider = [&](const GpuState& state, std::size_t task) {
    const std::optional<Value>& value = state.*reading;
    if (value && !(worst.value && is_worse(*worst.value, *value))) worst = {value, {task}};
  };
  for (const Interval<GpuState>& interval : own.earlier) consider(interval.after, interval.task);
  if (own.after) consider(*own.after, own.after_task);
  return worst;
}

void check_recovery_action(const GpuInspection& at) {
  struct Action {
    const char* need;
    const char* fix;
  };
  constexpr int recover_imex = 5;
  constexpr std::array<Action, 5> actions{{
      {"a reset", "drain the host, look for the Xid behind this in its kernel log, and run `nvidia-smi -r`"},
      {"a reboot of the host",
       "drain the host, look for the Xid behind this in its kernel log, and reboot it"},
      {"all its peer traffic stopped",
       "stop every job that uses this GPU's NVLinks, then read GPU Recovery Action in `nvidia-smi -q` again"},
      {"a reset once its jobs have ended",
       "drain the host, look for the Xid behind this in its kernel log, and run `nvidia-smi -r`"},
      {"its IMEX domain recovered", "restart nvidia-imex on the domain's hosts, then run again"},
  }};
  const Rule rule{.name = "GPU recovery action", .source = "the driver asks for none"};
  const auto weight = [](int action) { return action == 0 ? 0 : action == recover_imex ? 1 : 2; };
  auto [action, results] = worst_of(at.own, &GpuState::recovery_action,
                                    [&](int one, int other) { return weight(one) > weight(other); });
  if (!action) return at.all.log.skip(rule, at.part, Gap::unreadable);
  at.all.log.record(
      rule, at.part, 0,
      std::array{Outcome::pass, Outcome::warn, Outcome::fail}.at(static_cast<std::size_t>(weight(*action))));
  if (action == 0) return;
  const Action said = *action > 0 && *action <= std::ssize(actions)
                          ? actions.at(static_cast<std::size_t>(*action - 1))
                          : Action{"a recovery", "see GPU Recovery Action in `nvidia-smi -q`"};
  const bool is_setup = action == recover_imex;
  Case& found =
      at.add(is_setup ? Severity::warn : Severity::fail, is_setup ? Kind::setup : Kind::errors,
             fmt::format("the driver says that this GPU needs {} (recovery action {})", said.need, *action),
             said.fix, std::move(results));
  if (is_setup) found.in_doubt = {at.part.host};
}

void check_flag(const GpuInspection& at, const Rule& rule, std::optional<bool> GpuState::*flag,
                const char* message, const char* fix) {
  auto [is_set, results] = worst_of(at.own, flag);
  if (!is_set) return at.all.log.skip(rule, at.part, Gap::unreadable);
  if (at.all.log.mismatches(rule, at.part, *is_set))
    at.add(rule.severity(), Kind::errors, message, fix, std::move(results));
}

void check_bit_error_rate(const GpuInspection& at) {
  constexpr double bits = 1e15;  // Reports would print the rate itself as zero.
  const double limit = at.all.order.limits.nvlink_bit_error_rate;
  const Rule rule{
      "NVLink bit error rate", Bound::at_most, limit * bits, "in 10^15 bits",
      limit == Limits{}.nvlink_bit_error_rate ? "DCGM's limit, after correction" : from_the_order};
  auto [rate, results] = worst_of(at.own, &GpuState::nvlink_bit_error_rate);
  if (!rate) {
    return at.all.log.skip(rule, at.part,
                           at.gpu.compute_capability < first_with_nvlink_5 ? Gap::before_nvlink_5
                           : at.own.before.nvlinks_up == 0                 ? Gap::no_nvlinks
                                                                           : Gap::unreadable);
  }
  if (!at.all.log.breaks(rule, at.part, *rate * bits)) return;
  at.add(Severity::fail, Kind::errors,
         fmt::format("an NVLink has a bit error rate of {:.1e} after correction, and the limit is {:.1e}",
                     *rate, limit),
         "find the link with `nvidia-smi nvlink -e`, and have the vendor check its connectors and its switch "
         "port",
         std::move(results), downstream_of(Resource::peer_link));
}

void check_nvlink_speed(const GpuInspection& at, const std::vector<double>& of_model) {
  Rule rule{"NVLink speed", Bound::at_least, std::nullopt, "GB/s",
            "90% of what most of its peers' links run at"};
  auto [speed, results] = worst_of(at.own, &GpuState::nvlink_gb_per_s, std::less{});
  if (!speed)
    return at.all.log.skip(rule, at.part, at.own.before.nvlinks_up == 0 ? Gap::no_nvlinks : Gap::unreadable);
  if (of_model.size() < 2) return at.all.log.skip(rule, at.part, Gap::no_peers);
  const double usual = of_model[of_model.size() / 2];
  rule.limit = least_share_of_usual_speed * usual;
  if (!at.all.log.breaks(rule, at.part, *speed)) return;
  at.add(Severity::fail, Kind::link_state,
         fmt::format("an NVLink runs at {:.1f} GB/s, and those of its peers at {:.1f}", *speed, usual),
         "find the link with `nvidia-smi nvlink -s`; if a reset does not bring it up to speed, have the GPU "
         "reseated",
         std::move(results), downstream_of(Resource::peer_link));
}

}  // namespace

NvlinkSpeeds nvlink_speeds_of(const Evidence& evidence) {
  NvlinkSpeeds speeds;
  for (std::size_t host = 0; host < evidence.gpus.size(); ++host) {
    for (const Gpu& gpu : evidence.run.inventory.hosts[host].gpus) {
      if (const auto speed = evidence.gpus[host].at(gpu.index).before.nvlink_gb_per_s)
        speeds[gpu.model].push_back(*speed);
    }
  }
  for (auto& [model, of_model] : speeds) std::ranges::sort(of_model);
  return speeds;
}

void inspect_gpu_state(const GpuInspection& at, const NvlinkSpeeds& speeds) {
  check_recovery_action(at);
  check_flag(at, {.name = "pending GPU repairs", .source = "none waits for a reset", .only_warns = true},
             &GpuState::repair_pending,
             "a memory channel or a pair of SMs has failed, and its spare waits for a reset",
             "reset this GPU with `nvidia-smi -r` and run again; if it is new, tell the vendor");
  check_flag(
      at, {.name = "SRAM errors", .source = "NVIDIA's threshold for a GPU's whole life"},
      &GpuState::sram_threshold_exceeded, "its uncorrected SRAM errors have passed NVIDIA's threshold",
      "drain the host, and ask the vendor to replace this GPU; send the output of `nvidia-smi -q -d ECC`");
  inspect_fabric_state(at);
  check_bit_error_rate(at);
  static const std::vector<double> none;
  const auto of_model = speeds.find(at.gpu.model);
  check_nvlink_speed(at, of_model == speeds.end() ? none : of_model->second);
}

}  // namespace shakedown::judge
