// Compiles only if gpu/nvml_abi.hpp, and the calls that src/gpu makes through it, agree with NVIDIA's
// header.

#include <nvml.h>

#include <cstddef>
#include <type_traits>

#include "gpu/nvml_abi.hpp"

namespace shakedown::gpu::nvml {

static_assert(success == NVML_SUCCESS && invalid_argument == NVML_ERROR_INVALID_ARGUMENT &&
              not_supported == NVML_ERROR_NOT_SUPPORTED && insufficient_size == NVML_ERROR_INSUFFICIENT_SIZE);
static_assert(sm_clock == NVML_CLOCK_SM && memory_clock == NVML_CLOCK_MEM &&
              die_sensor == NVML_TEMPERATURE_GPU);
static_assert(corrected_errors == NVML_MEMORY_ERROR_TYPE_CORRECTED &&
              uncorrected_errors == NVML_MEMORY_ERROR_TYPE_UNCORRECTED &&
              since_driver_load == NVML_VOLATILE_ECC);
static_assert(remote_is_switch == NVML_NVLINK_DEVICE_TYPE_SWITCH &&
              remote_is_unknown == NVML_NVLINK_DEVICE_TYPE_UNKNOWN);
static_assert(most_nvlinks >= NVML_NVLINK_MAX_LINKS && field_nvlink_state == NVML_FI_DEV_NVLINK_GET_STATE);
static_assert(nvlink_replays == NVML_NVLINK_ERROR_DL_REPLAY &&
              nvlink_recoveries == NVML_NVLINK_ERROR_DL_RECOVERY &&
              nvlink_flit_crc_errors == NVML_NVLINK_ERROR_DL_CRC_FLIT);
static_assert(clocks_set_by_user == nvmlClocksThrottleReasonApplicationsClocksSetting &&
              power_cap == nvmlClocksThrottleReasonSwPowerCap);
static_assert(hardware_slowdown == nvmlClocksThrottleReasonHwSlowdown &&
              software_thermal == nvmlClocksThrottleReasonSwThermalSlowdown);
static_assert(hardware_thermal == nvmlClocksThrottleReasonHwThermalSlowdown &&
              power_brake == nvmlClocksThrottleReasonHwPowerBrakeSlowdown);
static_assert(field_nvlink_replays == NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY &&
              field_nvlink_recoveries == NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY &&
              field_nvlink_crc_errors == NVML_FI_DEV_NVLINK_ERROR_DL_CRC);
#ifdef NVML_FI_DEV_NVLINK_COUNT_RCV_ERRORS
static_assert(field_nvlink_receive_errors == NVML_FI_DEV_NVLINK_COUNT_RCV_ERRORS &&
              field_nvlink_recovery_events == NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS);
#endif
#ifdef NVML_NVLINK_STATE_INACTIVE
static_assert(nvlink_inactive == NVML_NVLINK_STATE_INACTIVE);
#endif
static_assert(unsigned_int_value == NVML_VALUE_TYPE_UNSIGNED_INT);

static_assert(sizeof(PciInfo) == sizeof(nvmlPciInfo_t) &&
              offsetof(PciInfo, address) == offsetof(nvmlPciInfo_t, busId));
static_assert(sizeof(Field) == sizeof(nvmlFieldValue_t) &&
              offsetof(Field, scope) == offsetof(nvmlFieldValue_t, scopeId));
static_assert(offsetof(Field, status) == offsetof(nvmlFieldValue_t, nvmlReturn) &&
              offsetof(Field, value) == offsetof(nvmlFieldValue_t, value));
static_assert(sizeof(nvmlProcessInfo_t) == 3 * sizeof(unsigned long long) &&
              sizeof(nvmlEnableState_t) == sizeof(int));

template <auto Function, typename... Arguments>
constexpr bool takes = std::is_same_v<decltype(Function), nvmlReturn_t (*)(nvmlDevice_t, Arguments...)>;

static_assert(takes<nvmlDeviceGetSerial, char*, unsigned> &&
              takes<nvmlDeviceGetVbiosVersion, char*, unsigned>);
static_assert(takes<nvmlDeviceGetCurrPcieLinkGeneration, unsigned*> &&
              takes<nvmlDeviceGetCurrPcieLinkWidth, unsigned*>);
static_assert(takes<nvmlDeviceGetMaxPcieLinkGeneration, unsigned*> &&
              takes<nvmlDeviceGetMaxPcieLinkWidth, unsigned*>);
static_assert(takes<nvmlDeviceGetPcieReplayCounter, unsigned*> && takes<nvmlDeviceGetPowerUsage, unsigned*>);
static_assert(takes<nvmlDeviceGetEnforcedPowerLimit, unsigned*> &&
              takes<nvmlDeviceGetPowerManagementDefaultLimit, unsigned*>);
static_assert(takes<nvmlDeviceGetClockInfo, nvmlClockType_t, unsigned*> &&
              takes<nvmlDeviceGetMaxClockInfo, nvmlClockType_t, unsigned*>);
static_assert(takes<nvmlDeviceGetTemperature, nvmlTemperatureSensors_t, unsigned*>);
static_assert(takes<nvmlDeviceGetCurrentClocksThrottleReasons, unsigned long long*>);
static_assert(takes<nvmlDeviceGetEccMode, nvmlEnableState_t*, nvmlEnableState_t*>);
static_assert(
    takes<nvmlDeviceGetTotalEccErrors, nvmlMemoryErrorType_t, nvmlEccCounterType_t, unsigned long long*>);
static_assert(takes<nvmlDeviceGetRemappedRows, unsigned*, unsigned*, unsigned*, unsigned*>);
static_assert(takes<nvmlDeviceGetComputeRunningProcesses_v3, unsigned*, nvmlProcessInfo_t*>);
static_assert(takes<nvmlDeviceGetNvLinkState, unsigned, nvmlEnableState_t*> &&
              takes<nvmlDeviceGetNvLinkRemotePciInfo_v2, unsigned, nvmlPciInfo_t*>);
static_assert(takes<nvmlDeviceGetNvLinkRemoteDeviceType, unsigned, nvmlIntNvLinkDeviceType_t*>);
static_assert(
    takes<nvmlDeviceGetNvLinkErrorCounter, unsigned, nvmlNvLinkErrorCounter_t, unsigned long long*>);
static_assert(takes<nvmlDeviceGetFieldValues, int, nvmlFieldValue_t*>);

static_assert(timeout == NVML_ERROR_TIMEOUT && gpu_is_lost == NVML_ERROR_GPU_IS_LOST);
static_assert(xid_event == nvmlEventTypeXidCriticalError && sizeof(Event) == sizeof(nvmlEventData_t) &&
              offsetof(Event, type) == offsetof(nvmlEventData_t, eventType) &&
              offsetof(Event, data) == offsetof(nvmlEventData_t, eventData));
static_assert(takes<nvmlDeviceGetSupportedEventTypes, unsigned long long*> &&
              takes<nvmlDeviceRegisterEvents, unsigned long long, nvmlEventSet_t>);
static_assert(std::is_same_v<decltype(&nvmlEventSetCreate), nvmlReturn_t (*)(nvmlEventSet_t*)>);
static_assert(std::is_same_v<decltype(&nvmlEventSetWait_v2),
                             nvmlReturn_t (*)(nvmlEventSet_t, nvmlEventData_t*, unsigned)>);
static_assert(field_nvlink_common_speed == NVML_FI_DEV_NVLINK_SPEED_MBPS_COMMON &&
              field_nvlink_speed == NVML_FI_DEV_NVLINK_GET_SPEED);

// The rest is checked where the header is as new as the repair status, the last of these to be added.
#ifdef nvmlRepairStatus_v1
static_assert(field_nvlink_bit_error_rate == NVML_FI_DEV_NVLINK_COUNT_EFFECTIVE_BER &&
              field_recovery_action == NVML_FI_DEV_GET_GPU_RECOVERY_ACTION);
static_assert(ber_exponent_mask == NVML_NVLINK_BER_EXP_WIDTH && NVML_NVLINK_BER_EXP_SHIFT == 0 &&
              ber_mantissa_shift == NVML_NVLINK_BER_MANTISSA_SHIFT &&
              ber_mantissa_mask == NVML_NVLINK_BER_MANTISSA_WIDTH);
static_assert(field_c2c_links == NVML_FI_DEV_C2C_LINK_COUNT &&
              field_c2c_state == NVML_FI_DEV_C2C_LINK_GET_STATUS &&
              field_c2c_speed == NVML_FI_DEV_C2C_LINK_GET_MAX_BW);
static_assert(field_c2c_crc_errors == NVML_FI_DEV_C2C_LINK_ERROR_INTR &&
              field_c2c_replays == NVML_FI_DEV_C2C_LINK_ERROR_REPLAY &&
              field_c2c_back_to_back_replays == NVML_FI_DEV_C2C_LINK_ERROR_REPLAY_B2B);
static_assert(fabric_not_supported == NVML_GPU_FABRIC_STATE_NOT_SUPPORTED);

// A version holds the struct's size.
static_assert(RepairStatus{}.version == nvmlRepairStatus_v1 &&
              offsetof(RepairStatus, tpc_pending) == offsetof(nvmlRepairStatus_v1_t, bTpcRepairPending));
static_assert(SramStatus{}.version == nvmlEccSramErrorStatus_v1 &&
              offsetof(SramStatus, threshold_exceeded) ==
                  offsetof(nvmlEccSramErrorStatus_v1_t, bThresholdExceeded));
static_assert(PlatformInfo{}.version == nvmlPlatformInfo_v2 &&
              version_of<PlatformInfo>(1) == nvmlPlatformInfo_v1);
static_assert(offsetof(PlatformInfo, chassis_serial) ==
                  offsetof(nvmlPlatformInfo_v2_t, chassisSerialNumber) &&
              offsetof(PlatformInfo, slot) == offsetof(nvmlPlatformInfo_v2_t, slotNumber) &&
              offsetof(PlatformInfo, tray) == offsetof(nvmlPlatformInfo_v2_t, trayIndex) &&
              offsetof(PlatformInfo, module) == offsetof(nvmlPlatformInfo_v2_t, moduleId));

template <typename Ours, typename Theirs>
constexpr bool is_same_fabric_info = sizeof(Ours) == sizeof(Theirs) &&
                                     offsetof(Ours, cluster) == offsetof(Theirs, clusterUuid) &&
                                     offsetof(Ours, status) == offsetof(Theirs, status) &&
                                     offsetof(Ours, clique) == offsetof(Theirs, cliqueId) &&
                                     offsetof(Ours, state) == offsetof(Theirs, state);
static_assert(is_same_fabric_info<FabricInfo1, nvmlGpuFabricInfo_t> &&
              is_same_fabric_info<FabricInfo2, nvmlGpuFabricInfo_v2_t> &&
              is_same_fabric_info<FabricInfo3, nvmlGpuFabricInfo_v3_t>);
static_assert(FabricInfo2{}.version == nvmlGpuFabricInfo_v2 && FabricInfo3{}.version == nvmlGpuFabricInfo_v3);
static_assert(offsetof(FabricInfo2, health_mask) == offsetof(nvmlGpuFabricInfo_v2_t, healthMask) &&
              offsetof(FabricInfo3, health_mask) == offsetof(nvmlGpuFabricInfo_v3_t, healthMask) &&
              offsetof(FabricInfo3, health_summary) == offsetof(nvmlGpuFabricInfo_v3_t, healthSummary));
static_assert(takes<nvmlDeviceGetRepairStatus, nvmlRepairStatus_v1_t*> &&
              takes<nvmlDeviceGetSramEccErrorStatus, nvmlEccSramErrorStatus_v1_t*> &&
              takes<nvmlDeviceGetGpuFabricInfo, nvmlGpuFabricInfo_t*> &&
              takes<nvmlDeviceGetGpuFabricInfoV, nvmlGpuFabricInfoV_t*> &&
              takes<nvmlDeviceGetPlatformInfo, nvmlPlatformInfo_v2_t*>);
#endif

}  // namespace shakedown::gpu::nvml
