#include "gpu/nvml.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "gpu/nvml_calls.hpp"
#include "gpu/nvml_health.hpp"
#include "model/aer_counters.hpp"

namespace shakedown::gpu {
namespace {

using nvml::call;
using nvml::get;
using nvml::get_field;
using nvml::Handle;
using nvml::Status;

template <typename... Arguments>
std::string get_text(const char* name, Arguments... arguments) {
  std::array<char, 96> text{};
  return call(name, arguments..., text.data(), unsigned{text.size()}) == nvml::success ? text.data() : "";
}

std::optional<int> to_int(std::optional<unsigned> value) {
  return value ? std::optional{static_cast<int>(*value)} : std::nullopt;
}
std::optional<double> to_watts(std::optional<unsigned> milliwatts) {
  return milliwatts ? std::optional{*milliwatts / 1e3} : std::nullopt;
}

std::optional<PcieLink> to_link(std::optional<unsigned> generation, std::optional<unsigned> width) {
  if (generation.value_or(0) == 0 || width.value_or(0) == 0) return std::nullopt;
  return PcieLink{static_cast<int>(*generation), static_cast<int>(*width)};
}

enum class LinkState { absent, down, up, unreadable };

// From Hopper on, an idle link may sleep, and only the field can say so.
LinkState nvlink_state(Handle handle, unsigned link) {
  int active = 0;
  const Status status = call("nvmlDeviceGetNvLinkState", handle, link, &active);
  if (status == nvml::invalid_argument) return LinkState::absent;
  if (status == nvml::success && active != 0) return LinkState::up;
  if (get_field(handle, nvml::field_nvlink_state, link).value_or(nvml::nvlink_inactive) !=
      nvml::nvlink_inactive)
    return LinkState::up;
  return status == nvml::success         ? LinkState::down
         : status == nvml::not_supported ? LinkState::absent
                                         : LinkState::unreadable;
}

// Keeps the worst of the links so far. A link that sleeps may give no speed.
void read_nvlink_quality(Handle handle, unsigned link, GpuState& state) {
  auto mb_per_s = get_field(handle, nvml::field_nvlink_speed, link);
  if (!mb_per_s) mb_per_s = get_field(handle, nvml::field_nvlink_common_speed);
  if (mb_per_s.value_or(0) > 0) {
    const double speed = static_cast<double>(*mb_per_s) / 1e3;
    state.nvlink_gb_per_s = std::min(state.nvlink_gb_per_s.value_or(speed), speed);
  }
  if (const auto packed = get_field(handle, nvml::field_nvlink_bit_error_rate, link)) {
    const auto exponent = *packed & nvml::ber_exponent_mask;
    const auto mantissa = static_cast<double>(*packed >> nvml::ber_mantissa_shift & nvml::ber_mantissa_mask);
    const bool is_zero = exponent == nvml::ber_exponent_mask;  // The driver's "15e-255".
    const double rate = is_zero ? 0 : mantissa / std::pow(10.0, static_cast<double>(exponent));
    state.nvlink_bit_error_rate = std::max(state.nvlink_bit_error_rate.value_or(0), rate);
  }
}

}  // namespace

Sensors::Sensors(const Gpu& gpu) : handle_{nvml::handle_of(gpu.pci)}, pci_{gpu.pci}, mig_{gpu.mig} {}

std::string Sensors::driver_version() { return get_text("nvmlSystemGetDriverVersion"); }

Sensors::Reading Sensors::read() const {
  Reading reading{.link = to_link(get("nvmlDeviceGetCurrPcieLinkGeneration", handle_),
                                  get("nvmlDeviceGetCurrPcieLinkWidth", handle_)),
                  .sm_mhz = to_int(get("nvmlDeviceGetClockInfo", handle_, nvml::sm_clock)),
                  .memory_mhz = to_int(get("nvmlDeviceGetClockInfo", handle_, nvml::memory_clock)),
                  .celsius = to_int(get("nvmlDeviceGetTemperature", handle_, nvml::die_sensor)),
                  .watts = to_watts(get("nvmlDeviceGetPowerUsage", handle_))};
  auto reasons = get<unsigned long long>("nvmlDeviceGetCurrentClocksEventReasons", handle_);
  if (!reasons) reasons = get<unsigned long long>("nvmlDeviceGetCurrentClocksThrottleReasons", handle_);
  if (!reasons) reading.throttled.emplace_back("unknown");
  for (const auto& [bit, name] : {std::pair{nvml::clocks_set_by_user, "clocks_set_by_user"},
                                  {nvml::power_cap, "power_cap"},
                                  {nvml::hardware_slowdown, "hardware_slowdown"},
                                  {nvml::software_thermal, "software_thermal"},
                                  {nvml::hardware_thermal, "hardware_thermal"},
                                  {nvml::power_brake, "power_brake"}}) {
    if ((reasons.value_or(0) & bit) != 0) reading.throttled.emplace_back(name);
  }
  return reading;
}

// Only the count is used: inside a container, the process numbers are not ours to compare.
std::optional<int> Sensors::other_processes(int own_processes) const {
  if (mig_) return std::nullopt;  // It would count the other slices' users.
  constexpr std::size_t words_per_process = 3;
  std::array<unsigned long long, 256 * words_per_process> processes{};
  unsigned count = processes.size() / words_per_process;
  const Status status = call("nvmlDeviceGetComputeRunningProcesses_v3", handle_, &count, processes.data());
  // A list without this process is one that the driver hides from us.
  if ((status != nvml::success && status != nvml::insufficient_size) ||
      static_cast<int>(count) < own_processes)
    return std::nullopt;
  return static_cast<int>(count) - own_processes;
}

GpuState Sensors::state(int own_processes) const {
  GpuState state{.serial = get_text("nvmlDeviceGetSerial", handle_),
                 .vbios = get_text("nvmlDeviceGetVbiosVersion", handle_),
                 .link_capable = to_link(get("nvmlDeviceGetMaxPcieLinkGeneration", handle_),
                                         get("nvmlDeviceGetMaxPcieLinkWidth", handle_)),
                 .max_sm_mhz = to_int(get("nvmlDeviceGetMaxClockInfo", handle_, nvml::sm_clock)),
                 .power_limit_w = to_watts(get("nvmlDeviceGetEnforcedPowerLimit", handle_)),
                 .default_power_limit_w = to_watts(get("nvmlDeviceGetPowerManagementDefaultLimit", handle_)),
                 .other_processes = other_processes(own_processes)};
  int ecc_now = 0;
  if (get<int>("nvmlDeviceGetEccMode", handle_, &ecc_now)) state.ecc_enabled = ecc_now != 0;
  for (const auto& [kind, name] :
       {std::pair{nvml::corrected_errors, "ecc_corrected"}, {nvml::uncorrected_errors, "ecc_uncorrected"}}) {
    const auto count =
        get<unsigned long long>("nvmlDeviceGetTotalEccErrors", handle_, kind, nvml::since_driver_load);
    if (count) state.counters[name] = static_cast<double>(*count);
  }
  unsigned corrected = 0;
  unsigned uncorrected = 0;
  unsigned pending = 0;
  if (const auto failed = get("nvmlDeviceGetRemappedRows", handle_, &corrected, &uncorrected, &pending)) {
    state.counters.insert(
        {{"remapped_rows", corrected + uncorrected}, {"remap_pending", pending}, {"remap_failed", *failed}});
  }
  if (const auto replays = get("nvmlDeviceGetPcieReplayCounter", handle_))
    state.counters["pcie_replays"] = *replays;
  read_aer_counters(pci_, state.counters);
  read_nvlinks(state);
  nvml::read_repairs(handle_, state);
  nvml::read_c2c(handle_, state);
  state.fabric = nvml::read_fabric(handle_);
  state.place = nvml::read_place(handle_);
  return state;
}

void Sensors::read_nvlinks(GpuState& state) const {
  int fitted = 0;
  int up = 0;
  std::vector<int> down;
  for (unsigned link = 0; link < nvml::most_nvlinks; ++link) {
    const LinkState found = nvlink_state(handle_, link);
    if (found == LinkState::unreadable) return;
    if (found != LinkState::absent) ++fitted;
    if (found == LinkState::down) down.push_back(static_cast<int>(link));
    if (found != LinkState::up) continue;
    ++up;
    read_nvlink_quality(handle_, link, state);
    const auto add = [&](const char* name, int counter, unsigned field, std::optional<unsigned> newer_field) {
      auto count = get_field(handle_, field, link);
      if (!count && newer_field) count = get_field(handle_, *newer_field, link);
      if (!count) count = get<unsigned long long>("nvmlDeviceGetNvLinkErrorCounter", handle_, link, counter);
      if (count) state.counters[name] += static_cast<double>(*count);
    };
    add("nvlink_replays", nvml::nvlink_replays, nvml::field_nvlink_replays, std::nullopt);
    add("nvlink_recoveries", nvml::nvlink_recoveries, nvml::field_nvlink_recoveries,
        nvml::field_nvlink_recovery_events);
    add("nvlink_crc_errors", nvml::nvlink_flit_crc_errors, nvml::field_nvlink_crc_errors,
        nvml::field_nvlink_receive_errors);
  }
  state.nvlinks_fitted = fitted;
  state.nvlinks_up = up;
  state.nvlinks_down = std::move(down);
}

std::vector<std::string> Sensors::nvlink_ends() const {
  std::vector<std::string> ends;
  for (unsigned link = 0; link < nvml::most_nvlinks; ++link) {
    if (nvlink_state(handle_, link) != LinkState::up) continue;
    const auto remote = get<nvml::PciInfo>("nvmlDeviceGetNvLinkRemotePciInfo_v2", handle_, link);
    // What this VM does not own has no address, or one of all ones.
    const std::string address = remote ? normal_pci_address(remote->address).value_or("") : "";
    const bool is_hidden = address.empty() || address.starts_with("ffffffff");
    const int type =
        get<int>("nvmlDeviceGetNvLinkRemoteDeviceType", handle_, link).value_or(nvml::remote_is_unknown);
    const bool is_switch = type == nvml::remote_is_switch || (type == nvml::remote_is_unknown && is_hidden);
    ends.push_back(is_switch ? "switch" : address);
  }
  return ends;
}

}  // namespace shakedown::gpu
