#pragma once

#include <array>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/inventory.hpp"
#include "model/readings.hpp"

// The meaning of what readings and the inventory store by name.
namespace shakedown {

enum class Throttle {
  power_cap,
  clocks_set_by_user,
  hardware_slowdown,
  hardware_thermal,
  power_brake,
  software_thermal,
  other,    // A reason that a newer Shakedown has stored.
  unknown,  // The driver would not say.
};
constexpr auto names_of(Throttle) {
  return std::array{"power_cap",
                    "clocks_set_by_user",
                    "hardware_slowdown",
                    "hardware_thermal",
                    "power_brake",
                    "software_thermal",
                    "other",
                    "unknown"};
}
// In how many readings each reason was given.
std::map<Throttle, int> throttles_of(const Telemetry& telemetry);

enum class GpuCounter {
  ecc_corrected,
  ecc_uncorrected,
  remapped_rows,
  remap_pending,
  remap_failed,
  pcie_replays,
  nvlink_crc_errors,
  nvlink_replays,
  nvlink_recoveries,
};
constexpr auto names_of(GpuCounter) {
  return std::array{"ecc_corrected",     "ecc_uncorrected", "remapped_rows",
                    "remap_pending",     "remap_failed",    "pcie_replays",
                    "nvlink_crc_errors", "nvlink_replays",  "nvlink_recoveries"};
}
std::optional<double> read_counter(const GpuState& state, GpuCounter counter);

struct PortCounter {
  std::string name;
  double count = 0;
  bool counts_link_drops = false;
  bool counts_losses = false;  // Of packets anywhere on the way, which congestion causes too.
  bool is_full = false;        // InfiniBand's counters are narrow, and stop at their largest value.
};
std::vector<PortCounter> counters_of(const NicState& state);
// Nothing if the port's state could not be read.
std::optional<bool> is_port_active(const NicState& state);

enum class PeerLinkKind { unknown, pcie, nvlink, nvswitch };
PeerLinkKind kind_of(const PeerLink& link);

// Whether the GPU sits on a board that uses all its NVLinks. Cards for PCIe slots list links that only an
// optional bridge would use.
bool is_socketed(const Gpu& gpu);

// Empty if they could not be read.
std::string driver_of(const Host& host);
std::string cuda_version_of(const Host& host);
// The kernel, the BIOS and whatever else does not come with the driver.
std::map<std::string, std::string> other_versions_of(const Host& host);

}  // namespace shakedown
