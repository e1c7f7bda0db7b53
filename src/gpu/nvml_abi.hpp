#pragma once

// The few types and constants of NVML's stable binary interface that Shakedown uses. Declaring them here
// keeps health checks in builds whose toolkit has no nvml.h. tests/nvml_abi_check.cpp compares them with that
// header.
namespace shakedown::gpu::nvml {

using Status = int;
using Handle = struct Opaque*;

inline constexpr Status success = 0;
inline constexpr Status invalid_argument = 2;
inline constexpr Status not_supported = 3;
inline constexpr Status insufficient_size = 7;
inline constexpr Status timeout = 10;
inline constexpr Status gpu_is_lost = 15;

inline constexpr int sm_clock = 1;
inline constexpr int memory_clock = 2;
inline constexpr int die_sensor = 0;
inline constexpr int corrected_errors = 0;
inline constexpr int uncorrected_errors = 1;
inline constexpr int since_driver_load = 0;
inline constexpr int remote_is_switch = 2;
inline constexpr int remote_is_unknown = 0xff;
inline constexpr unsigned most_nvlinks = 36;  // Older drivers know 18, and refuse the rest.

inline constexpr int nvlink_replays = 0;
inline constexpr int nvlink_recoveries = 1;
inline constexpr int nvlink_flit_crc_errors = 2;

inline constexpr unsigned long long clocks_set_by_user = 0x2;
inline constexpr unsigned long long power_cap = 0x4;
inline constexpr unsigned long long hardware_slowdown = 0x8;
inline constexpr unsigned long long software_thermal = 0x20;
inline constexpr unsigned long long hardware_thermal = 0x40;
inline constexpr unsigned long long power_brake = 0x80;

struct PciInfo {
  char legacy_address[16];
  unsigned numbers[5];
  char address[32];
};

// Hopper and later give NVLink's state and counters as fields, scoped by link. Blackwell refuses 161 to 163.
inline constexpr unsigned field_nvlink_replays = 161;
inline constexpr unsigned field_nvlink_recoveries = 162;
inline constexpr unsigned field_nvlink_crc_errors = 163;
inline constexpr unsigned field_nvlink_state = 165;  // Inactive, active or asleep.
inline constexpr unsigned field_nvlink_receive_errors = 208;
inline constexpr unsigned field_nvlink_recovery_events = 215;
inline constexpr unsigned nvlink_inactive = 0;
inline constexpr int unsigned_int_value = 1;

inline constexpr unsigned field_nvlink_common_speed = 90;  // In MB/s. Before Hopper, for all links at once.
inline constexpr unsigned field_nvlink_speed = 164;
inline constexpr unsigned field_nvlink_bit_error_rate = 220;  // After correction, from NVLink 5 on.
inline constexpr unsigned ber_exponent_mask = 0xff;           // The exponent is negative.
inline constexpr unsigned ber_mantissa_shift = 8;
inline constexpr unsigned ber_mantissa_mask = 0xf;

inline constexpr unsigned field_recovery_action = 230;

inline constexpr unsigned field_c2c_links = 170;  // The others are scoped by link.
inline constexpr unsigned field_c2c_state = 171;
inline constexpr unsigned field_c2c_speed = 172;  // In MB/s.
inline constexpr unsigned field_c2c_crc_errors = 231;
inline constexpr unsigned field_c2c_replays = 232;
inline constexpr unsigned field_c2c_back_to_back_replays = 233;
inline constexpr unsigned c2c_inactive = 0;
inline constexpr unsigned long long most_c2c_links = 64;

struct Field {
  unsigned id;
  unsigned scope;
  long long timestamp;
  long long latency;
  int value_type;
  Status status;
  unsigned long long value;
};

// The first member of a versioned struct. A driver refuses a version that it does not know.
template <typename Struct>
constexpr unsigned version_of(unsigned number) {
  return unsigned{sizeof(Struct)} | number << 24U;
}

struct RepairStatus {
  unsigned version = version_of<RepairStatus>(1);
  unsigned channel_pending;
  unsigned tpc_pending;
};

struct SramStatus {
  unsigned version = version_of<SramStatus>(1);
  unsigned long long counts[11];
  unsigned threshold_exceeded;
};

inline constexpr unsigned char fabric_not_supported = 0;

struct FabricInfo1 {
  unsigned char cluster[16];
  Status status;
  unsigned clique;
  unsigned char state;
};

struct FabricInfo2 {
  unsigned version = version_of<FabricInfo2>(2);
  unsigned char cluster[16];
  Status status;
  unsigned clique;
  unsigned char state;
  unsigned health_mask;
};

struct FabricInfo3 {
  unsigned version = version_of<FabricInfo3>(3);
  unsigned char cluster[16];
  Status status;
  unsigned clique;
  unsigned char state;
  unsigned health_mask;
  unsigned char health_summary;
};

struct PlatformInfo {
  unsigned version = version_of<PlatformInfo>(2);
  unsigned char guid[16];
  unsigned char chassis_serial[16];
  unsigned char slot;
  unsigned char tray;
  unsigned char host;
  unsigned char peer_type;
  unsigned char module;
};

using EventSet = struct OpaqueEventSet*;
inline constexpr unsigned long long xid_event = 0x8;

struct Event {
  Handle gpu;
  unsigned long long type;
  unsigned long long data;  // The Xid.
  unsigned instances[2];
};

}  // namespace shakedown::gpu::nvml
