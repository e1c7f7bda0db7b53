// The NVML calls that Shakedown makes, with NVML's numbering: every GPU in PCI order, whatever CUDA hides.

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "gpu/nvml_abi.hpp"
#include "tests/sim/driver_state.hpp"
#include "tests/sim/fake_xids.hpp"
#include "tests/sim/machine.hpp"

namespace shakedown::sim {
namespace {

using namespace gpu::nvml;

constexpr Status uninitialized = 1;
constexpr Status no_permission = 4;
constexpr Status not_found = 6;
constexpr Status driver_not_loaded = 9;
constexpr int remote_is_gpu = 0;
constexpr int unsigned_long_long_value = 3;
constexpr unsigned nvlink_active = 1;
constexpr unsigned nvlink_asleep = 2;

bool started = false;
std::array<char, 64> handles;

Part part_of(Handle handle) { return gpu_at(index_of(handle)); }

template <typename Target, typename Value>
Status give(Target* target, Value value) {
  *target = static_cast<Target>(value);
  return success;
}

Status give_text(char* target, unsigned room, const std::string& text) {
  if (text.size() >= room) return insufficient_size;
  std::memcpy(target, text.c_str(), text.size() + 1);
  return success;
}

// Errors are planted as happening under load, so a probe does not see them yet.
unsigned grown(Handle handle, std::string_view fault, unsigned by) {
  return is_loaded() && part_of(handle).has(fault) ? by : 0;
}

int generation() { return scenario().platform.compute_capability / 10; }

Status check_link(Handle gpu, unsigned link) {
  constexpr unsigned links_of_this_driver = 18;
  if (link >= links_of_this_driver) return invalid_argument;
  return static_cast<int>(link) < part_of(gpu).nvlinks_fitted() ? success : not_supported;
}

unsigned state_of(Handle gpu, unsigned link) {
  if (static_cast<int>(link) >= part_of(gpu).nvlinks_up()) return nvlink_inactive;
  return part_of(gpu).has("nvlinks_asleep") ? nvlink_asleep : nvlink_active;
}

unsigned bad_packets(Handle gpu, unsigned link) { return link == 0 ? grown(gpu, "nvlink_errors", 5000) : 0; }

// Each generation has fields of its own, and Ampere has none.
Status read_field(Handle gpu, Field& field) {
  if (const auto status = read_state_field(index_of(gpu), field)) return *status;
  if (const Status status = check_link(gpu, field.scope)) return status;
  field.value_type = unsigned_long_long_value;
  switch (field.id) {
    case field_nvlink_state:
      field.value_type = unsigned_int_value;
      field.value = ~0ULL << 32U | state_of(gpu, field.scope);  // The rest of the union is undefined.
      return generation() >= 9 ? success : not_supported;
    case field_nvlink_replays:
    case field_nvlink_recoveries:
    case field_nvlink_crc_errors:
      field.value = field.id == field_nvlink_crc_errors ? bad_packets(gpu, field.scope) : 0;
      return generation() == 9 ? success : not_supported;
    case field_nvlink_receive_errors:
    case field_nvlink_recovery_events:
      field.value = field.id == field_nvlink_receive_errors ? bad_packets(gpu, field.scope) : 0;
      return generation() >= 10 ? success : not_supported;
    default:
      return not_supported;
  }
}

}  // namespace

int index_of(Handle handle) { return static_cast<int>(reinterpret_cast<char*>(handle) - handles.data()); }

extern "C" {

Status nvmlInit_v2() {
  for (int gpu = 0; gpu < std::ssize(machine().unseen_gpus); ++gpu) started |= !gpu_at(gpu).has("no_nvml");
  return started ? success : driver_not_loaded;
}

Status nvmlSystemGetDriverVersion(char* text, unsigned room) {
  return give_text(text, room, "580.0.simulated");
}

Status nvmlDeviceGetHandleByPciBusId_v2(const char* address, Handle* handle) {
  if (!started) return uninitialized;
  const auto& gpus = machine().unseen_gpus;
  const auto gpu = std::find_if(gpus.begin(), gpus.end(),
                                [&](const UnseenGpu& one) { return one.pci == normal_pci_address(address); });
  if (gpu == gpus.end()) return not_found;
  const auto index = static_cast<int>(gpu - gpus.begin());
  return gpu_at(index).has("no_nvml") ? no_permission
                                      : give(handle, reinterpret_cast<Handle>(handles.data() + index));
}

Status nvmlDeviceGetSerial(Handle gpu, char* text, unsigned room) {
  return give_text(text, room, serial_of(index_of(gpu)));
}
Status nvmlDeviceGetVbiosVersion(Handle gpu, char* text, unsigned room) {
  return give_text(text, room, part_of(gpu).has("old_vbios") ? "96.00.01" : "96.00.02");
}

Status nvmlDeviceGetCurrPcieLinkGeneration(Handle gpu, unsigned* value) {
  return give(value, is_loaded() ? part_of(gpu).link().generation : 1);
}
Status nvmlDeviceGetCurrPcieLinkWidth(Handle gpu, unsigned* value) {
  return give(value, part_of(gpu).link().width);
}
Status nvmlDeviceGetMaxPcieLinkGeneration(Handle gpu, unsigned* value) {
  return give(value, part_of(gpu).built_link().generation);
}
Status nvmlDeviceGetMaxPcieLinkWidth(Handle gpu, unsigned* value) {
  return give(value, part_of(gpu).built_link().width);
}
Status nvmlDeviceGetPcieReplayCounter(Handle gpu, unsigned* value) {
  if (has_fallen_off_the_bus(index_of(gpu))) return gpu_is_lost;
  return give(value, 3 + grown(gpu, "replays", 500));
}

Status nvmlDeviceGetClockInfo(Handle gpu, int clock, unsigned* value) {
  return give(value, clock == memory_clock ? 2619
                     : is_loaded() ? scenario().platform.top_sm_mhz * part_of(gpu).value("throttle", 1)
                                   : 345);
}
Status nvmlDeviceGetMaxClockInfo(Handle /*gpu*/, int /*clock*/, unsigned* value) {
  return give(value, scenario().platform.top_sm_mhz);
}
Status nvmlDeviceGetTemperature(Handle gpu, int /*sensor*/, unsigned* value) {
  return give(value, 58 + grown(gpu, "throttle", 32));
}
Status nvmlDeviceGetPowerUsage(Handle /*gpu*/, unsigned* value) {
  return give(value, is_loaded() ? 690'000 : 70'000);
}
Status nvmlDeviceGetEnforcedPowerLimit(Handle /*gpu*/, unsigned* value) { return give(value, 700'000); }
Status nvmlDeviceGetPowerManagementDefaultLimit(Handle /*gpu*/, unsigned* value) {
  return give(value, 700'000);
}

// A healthy GPU at full load is at its power cap.
Status nvmlDeviceGetCurrentClocksEventReasons(Handle gpu, unsigned long long* value) {
  static std::atomic<bool> has_blipped{false};
  const bool blips = part_of(gpu).has("slowdown_blip") && !has_blipped.exchange(true);
  return give(value, (is_loaded() ? power_cap : 0) | (blips ? hardware_slowdown : 0) |
                         grown(gpu, "throttle", hardware_slowdown | hardware_thermal));
}

Status nvmlDeviceGetEccMode(Handle /*gpu*/, int* now, int* pending) { return give(now, 1), give(pending, 1); }
Status nvmlDeviceGetTotalEccErrors(Handle gpu, int kind, int /*since*/, unsigned long long* value) {
  return give(value, kind == uncorrected_errors ? grown(gpu, "ecc_errors", 2) : 7);
}
Status nvmlDeviceGetRemappedRows(Handle gpu, unsigned* corrected, unsigned* uncorrected, unsigned* pending,
                                 unsigned* failed) {
  if (part_of(gpu).has("mig")) return not_supported;
  return give(corrected, 0), give(uncorrected, 0), give(pending, 0), give(failed, 0);
}

Status nvmlDeviceGetComputeRunningProcesses_v3(Handle gpu, unsigned* count, void* /*processes*/) {
  const unsigned running = (is_loaded() ? 1U : 0U) + (part_of(gpu).has("other_process") ? 1U : 0U);
  return std::exchange(*count, running) < running ? insufficient_size : success;
}

Status nvmlDeviceGetNvLinkState(Handle gpu, unsigned link, int* active) {
  if (const Status status = check_link(gpu, link)) return status;
  return give(active, state_of(gpu, link) == nvlink_active);
}
Status nvmlDeviceGetNvLinkRemoteDeviceType(Handle gpu, unsigned link, int* type) {
  if (const Status status = check_link(gpu, link)) return status;
  return give(type, scenario().platform.has_nvswitch ? remote_is_switch : remote_is_gpu);
}
Status nvmlDeviceGetNvLinkRemotePciInfo_v2(Handle gpu, unsigned link, PciInfo* remote) {
  if (const Status status = check_link(gpu, link)) return status;
  if (scenario().platform.has_nvswitch)
    return give_text(remote->address, sizeof remote->address, "FFFFFFFF:FF:FF.0");
  const auto partner = static_cast<std::size_t>(bridge_partner(index_of(gpu)));
  if (partner >= machine().unseen_gpus.size()) return not_supported;
  return give_text(remote->address, sizeof remote->address,
                   fmt::format("{:0>16}", machine().unseen_gpus[partner].pci));
}
Status nvmlDeviceGetNvLinkErrorCounter(Handle gpu, unsigned link, int counter, unsigned long long* value) {
  if (const Status status = check_link(gpu, link)) return status;
  return generation() >= 9 ? not_supported
                           : give(value, counter == nvlink_flit_crc_errors ? bad_packets(gpu, link) : 0);
}

Status nvmlDeviceGetFieldValues(Handle gpu, int count, Field* fields) {
  if (fields == nullptr) return invalid_argument;
  for (Field* field = fields; field != fields + count; ++field) field->status = read_field(gpu, *field);
  return success;
}

}  // extern "C"
}  // namespace shakedown::sim
