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
