// The NVML calls and fields that are answered from a DriverState.

#include <algorithm>
#include <cmath>
#include <string>

#include "tests/sim/driver_state.hpp"

namespace shakedown::sim {
namespace {

using namespace gpu::nvml;

constexpr Status version_mismatch = 25;

unsigned long long to_mb_per_s(double gb_per_s) {
  return static_cast<unsigned long long>(std::llround(gb_per_s * 1e3));
}

unsigned long long pack_bit_error_rate(double rate) {
  if (rate == 0) return ber_mantissa_mask << ber_mantissa_shift | ber_exponent_mask;
  const double exponent = std::ceil(-std::log10(rate) - 1e-9);
  const auto mantissa = static_cast<unsigned>(std::lround(rate * std::pow(10.0, exponent)));
  return mantissa << ber_mantissa_shift | static_cast<unsigned>(exponent);
}

Status read_c2c_field(const DriverState& state, Field& field) {
  if (!state.c2c) return not_supported;
  const auto link = static_cast<int>(field.scope);
  if (link >= state.c2c->fitted) return invalid_argument;
  const bool is_up = link < state.c2c->up;
  if (field.id == field_c2c_links) field.value = static_cast<unsigned>(state.c2c->fitted);
  if (field.id == field_c2c_state) field.value = is_up ? 1 : 0;
  if (field.id == field_c2c_speed) field.value = is_up ? to_mb_per_s(state.c2c->gb_per_s) : 0;
  if (field.id >= field_c2c_crc_errors)
    field.value = link == 0 ? state.c2c_errors.at(field.id - field_c2c_crc_errors) : 0;
  return success;
}

}  // namespace

std::optional<Status> read_state_field(int gpu, Field& field) {
  const DriverState state = driver_state_of(gpu);
  field.value_type = unsigned_int_value;
  switch (field.id) {
    case field_recovery_action:
      field.value = static_cast<unsigned>(state.recovery_action);
      return success;
    case field_nvlink_speed:
    case field_nvlink_common_speed:
      field.value = to_mb_per_s(state.nvlink_gb_per_s);
      return success;
    case field_nvlink_bit_error_rate:
      field.value = pack_bit_error_rate(field.scope == 0 ? state.nvlink_bit_error_rate.value_or(0) : 0);
      return state.nvlink_bit_error_rate ? success : not_supported;
    case field_c2c_links:
    case field_c2c_state:
    case field_c2c_speed:
    case field_c2c_crc_errors:
    case field_c2c_replays:
    case field_c2c_back_to_back_replays:
      return read_c2c_field(state, field);
    default:
      return std::nullopt;
  }
}

extern "C" {

Status nvmlDeviceGetRepairStatus(Handle gpu, RepairStatus* status) {
  if (status->version != RepairStatus{}.version) return version_mismatch;
  const auto pending = driver_state_of(index_of(gpu)).repair_pending;
  *status = {.channel_pending = pending == true ? 1U : 0U};
  return pending ? success : not_supported;
}

Status nvmlDeviceGetSramEccErrorStatus(Handle gpu, SramStatus* status) {
  if (status->version != SramStatus{}.version) return version_mismatch;
  *status = {.threshold_exceeded = driver_state_of(index_of(gpu)).sram_threshold_exceeded ? 1U : 0U};
  return success;
}

Status nvmlDeviceGetGpuFabricInfoV(Handle gpu, FabricInfo3* info) {
  if (info->version != FabricInfo3{}.version) return version_mismatch;
  NvlinkFabric fabric = driver_state_of(index_of(gpu)).fabric.value_or(NvlinkFabric{});
  *info = {.status = fabric.status,
           .clique = fabric.clique,
           .state = static_cast<unsigned char>(fabric.state),
           .health_mask = fabric.health_mask,
           .health_summary = static_cast<unsigned char>(fabric.health_summary)};
  std::erase(fabric.cluster, '-');
  for (std::size_t at = 0; at < std::min(fabric.cluster.size() / 2, sizeof info->cluster); ++at)
    info->cluster[at] = static_cast<unsigned char>(std::stoi(fabric.cluster.substr(2 * at, 2), nullptr, 16));
  return success;
}

Status nvmlDeviceGetPlatformInfo(Handle gpu, PlatformInfo* info) {
  if (info->version != PlatformInfo{}.version) return version_mismatch;
  const auto place = driver_state_of(index_of(gpu)).place;
  if (!place) return not_supported;
  *info = {.slot = static_cast<unsigned char>(place->slot),
           .tray = static_cast<unsigned char>(place->tray),
           .module = static_cast<unsigned char>(place->module)};
  std::copy_n(place->chassis_serial.begin(),
              std::min(place->chassis_serial.size(), sizeof info->chassis_serial), info->chassis_serial);
  return success;
}

}  // extern "C"
}  // namespace shakedown::sim
