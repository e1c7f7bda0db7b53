#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

// What NVML and sysfs say about a part. Whatever could not be read is absent, which never means fine.
namespace shakedown {

struct PcieLink {
  int generation = 0;
  int width = 0;

  // The rated speed one way, after line coding.
  double gb_per_s() const;
  std::string text() const;  // "Gen5 x16"
  auto operator<=>(const PcieLink&) const = default;
};

// One link on the way from the root port to a device.
struct PcieHop {
  std::string pci;  // Of the lower end.
  PcieLink now;
  PcieLink capable;  // The best that both ends support.
};

// Counts since the driver was loaded, by name.
using Counters = std::map<std::string, double>;

// A GPU's membership of the NVLink fabric, in NVML's numbers.
struct NvlinkFabric {
  int state = 0;        // 1 not started, 2 in progress, 3 completed.
  int status = 0;       // NVML's code for how the registration ended; 0 is success.
  std::string cluster;  // Its UUID. Empty where the fabric stays inside the host.
  unsigned clique = 0;
  unsigned health_mask = 0;
  int health_summary = 0;  // 1 healthy, 2 unhealthy, 3 of limited capacity; 0 if the driver gives none.
};

// Where a GPU sits in a rack.
struct RackPlace {
  std::string chassis_serial;
  int slot = 0;
  int tray = 0;
  int module = 0;
};

// The links between a Grace CPU and its GPU, which carry host copies in place of PCIe.
struct C2cLinks {
  int fitted = 0;
  int up = 0;
  double gb_per_s = 0;  // Of one link, one way.
};

struct GpuState {
  std::string serial;
  std::string vbios;
  std::optional<PcieLink> link_capable;  // Of the GPU in its slot.
  std::optional<int> nvlinks_up;
  std::optional<int> nvlinks_fitted;
  std::optional<double> hbm_gb_per_s;  // Rated.
  std::optional<int> max_sm_mhz;
  std::optional<double> power_limit_w;
  std::optional<double> default_power_limit_w;
  std::optional<bool> ecc_enabled;
  std::optional<int> other_processes;
  Counters counters;
  std::optional<int> recovery_action;  // What the driver says that the GPU needs; 0 for nothing.
  std::optional<bool> repair_pending;  // Of a memory channel or a TPC.
  std::optional<bool> sram_threshold_exceeded;
  std::optional<double> nvlink_bit_error_rate;  // The worst link's, after correction.
  std::optional<double> nvlink_gb_per_s;        // Of the slowest link that is up, one way.
  std::vector<int> nvlinks_down;                // Their numbers.
  std::optional<NvlinkFabric> fabric;
  std::optional<RackPlace> place;
  std::optional<C2cLinks> c2c;
};

// A GPU while a test ran on it.
struct Telemetry {
  int readings = 0;
  std::optional<PcieLink> link;  // The best seen, since an idle GPU slows its link.
  std::vector<PcieHop> hops;
  std::optional<int> sm_mhz;  // The mean.
  std::optional<int> lowest_sm_mhz;
  std::optional<int> memory_mhz;
  std::optional<int> peak_celsius;
  std::optional<double> peak_w;
  std::optional<int> other_processes;
  std::map<std::string, int> throttled;  // In how many readings each reason was given.
};

// One port of an RDMA device, or one member of the bond under it.
struct NicPort {
  std::string name;  // A port's number, or a member's interface.
  std::string state;
  std::optional<double> gbit_per_s;
};

struct NicState {
  std::string port_state;            // "ACTIVE" if any port is; else "DOWN" or "INIT".
  std::optional<double> gbit_per_s;  // Of all that carry data, together.
  std::string firmware;
  std::string guid;
  std::vector<PcieHop> hops;
  Counters counters;
  std::string link_layer;             // "InfiniBand", "Ethernet" for RoCE, or "Unknown" for EFA.
  std::vector<NicPort> ports;         // Only where it has several.
  std::vector<NicPort> bond_members;  // Their states are "ACTIVE" or "DOWN".
};

}  // namespace shakedown
