#include "gpu/nvml_health.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <span>
#include <string>
#include <utility>

#include "gpu/nvml_calls.hpp"

namespace shakedown::gpu::nvml {
namespace {

std::string uuid_text(std::span<const unsigned char, 16> bytes) {
  if (std::ranges::all_of(bytes, [](unsigned char byte) { return byte == 0; })) return {};
  const auto part = [&](std::size_t first, std::size_t count) {
    return fmt::format("{:02x}", fmt::join(bytes.subspan(first, count), ""));
  };
  return fmt::format("{}-{}-{}-{}-{}", part(0, 4), part(4, 2), part(6, 2), part(8, 2), part(10, 6));
}

template <typename Info>
std::optional<NvlinkFabric> to_fabric(const Info& info) {
  if (info.state == fabric_not_supported) return std::nullopt;
  NvlinkFabric fabric{
      .state = info.state, .status = info.status, .cluster = uuid_text(info.cluster), .clique = info.clique};
  if constexpr (requires { info.health_mask; }) fabric.health_mask = info.health_mask;
  if constexpr (requires { info.health_summary; }) fabric.health_summary = info.health_summary;
  return fabric;
}

}  // namespace

void read_repairs(Handle gpu, GpuState& state) {
  if (const auto action = get_field(gpu, field_recovery_action))
    state.recovery_action = static_cast<int>(*action);
  if (const auto repairs = get<RepairStatus>("nvmlDeviceGetRepairStatus", gpu))
    state.repair_pending = repairs->channel_pending != 0 || repairs->tpc_pending != 0;
  if (const auto sram = get<SramStatus>("nvmlDeviceGetSramEccErrorStatus", gpu))
    state.sram_threshold_exceeded = sram->threshold_exceeded != 0;
}

void read_c2c(Handle gpu, GpuState& state) {
  const auto fitted = std::min(get_field(gpu, field_c2c_links).value_or(0), most_c2c_links);
  if (fitted == 0) return;
  C2cLinks links{.fitted = static_cast<int>(fitted)};
  for (unsigned link = 0; link < fitted; ++link) {
    // A link of unknown state is not one that is down.
    if (get_field(gpu, field_c2c_state, link) == c2c_inactive) continue;
    ++links.up;
    const double speed = static_cast<double>(get_field(gpu, field_c2c_speed, link).value_or(0)) / 1e3;
    if (speed > 0 && (links.gb_per_s == 0 || speed < links.gb_per_s)) links.gb_per_s = speed;
    for (const auto& [field, name] : {std::pair{field_c2c_crc_errors, "c2c_crc_errors"},
                                      {field_c2c_replays, "c2c_replays"},
                                      {field_c2c_back_to_back_replays, "c2c_back_to_back_replays"}}) {
      if (const auto count = get_field(gpu, field, link)) state.counters[name] += static_cast<double>(*count);
    }
  }
  state.c2c = links;
}

std::optional<NvlinkFabric> read_fabric(Handle gpu) {
  if (const auto info = get<FabricInfo3>("nvmlDeviceGetGpuFabricInfoV", gpu)) return to_fabric(*info);
  if (const auto info = get<FabricInfo2>("nvmlDeviceGetGpuFabricInfoV", gpu)) return to_fabric(*info);
  if (const auto info = get<FabricInfo1>("nvmlDeviceGetGpuFabricInfo", gpu)) return to_fabric(*info);
  return std::nullopt;
}

std::optional<RackPlace> read_place(Handle gpu) {
  auto info = get<PlatformInfo>("nvmlDeviceGetPlatformInfo", gpu);
  // The first version has the same members under other names.
  if (PlatformInfo first{.version = version_of<PlatformInfo>(1)};
      !info && call("nvmlDeviceGetPlatformInfo", gpu, &first) == success)
    info = first;
  if (!info) return std::nullopt;
  const auto& serial = info->chassis_serial;
  RackPlace place{.chassis_serial{std::ranges::begin(serial),
                                  std::ranges::find_if(
                                      serial, [](unsigned char byte) { return std::isgraph(byte) == 0; })},
                  .slot = info->slot,
                  .tray = info->tray,
                  .module = info->module};
  if (place.chassis_serial.empty() && place.slot == 0) return std::nullopt;
  return place;
}

}  // namespace shakedown::gpu::nvml
