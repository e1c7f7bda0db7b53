#include "model/typed_readings.hpp"

#include <algorithm>

#include "model/aer_counters.hpp"
#include "model/names.hpp"
#include "model/virtual_machine.hpp"

namespace shakedown {
namespace {

std::string version_of(const Host& host, const char* name) {
  const auto found = host.versions.find(name);
  return found == host.versions.end() ? "" : found->second;
}

}  // namespace

std::map<Throttle, int> throttles_of(const Telemetry& telemetry) {
  constexpr auto names = names_of(Throttle{});
  std::map<Throttle, int> throttles;
  for (const auto& [name, readings] : telemetry.throttled) {
    const auto* const known = std::find(names.begin(), names.end(), name);
    throttles[known == names.end() ? Throttle::other : static_cast<Throttle>(known - names.begin())] +=
        readings;
  }
  return throttles;
}

std::optional<double> read_counter(const GpuState& state, GpuCounter counter) {
  const auto found = state.counters.find(name_of(counter));
  return found == state.counters.end() ? std::nullopt : std::optional{found->second};
}

std::vector<PortCounter> counters_of(const NicState& state) {
  static const Counters largest{{"symbol_error", 0xffff},
                                {"port_rcv_errors", 0xffff},
                                {"link_error_recovery", 0xff},
                                {"link_downed", 0xff},
                                {"local_link_integrity_errors", 0xf}};
  std::vector<PortCounter> counters;
  counters.reserve(state.counters.size());
  for (const auto& [name, count] : state.counters) {
    if (is_aer_counter(name)) continue;
    counters.push_back(
        {.name = name,
         .count = count,
         .counts_link_drops = name == "link_downed" || name == "carrier_down_count",
         .counts_losses = name == "local_ack_timeout_err" || name == "rx_drops" || name.ends_with("_events"),
         .is_full = largest.contains(name) && count >= largest.at(name)});
  }
  return counters;
}

std::optional<bool> is_port_active(const NicState& state) {
  return state.port_state.empty() ? std::nullopt : std::optional{state.port_state == "ACTIVE"};
}

PeerLinkKind kind_of(const PeerLink& link) {
  if (link.kind == "pcie") return PeerLinkKind::pcie;
  if (link.kind == "nvswitch") return PeerLinkKind::nvswitch;
  return link.kind.starts_with("nvlink") ? PeerLinkKind::nvlink : PeerLinkKind::unknown;
}

bool is_socketed(const Gpu& gpu) {
  const auto has = [&](const char* word) { return gpu.model.find(word) != std::string::npos; };
  return has("SXM") || has("HBM3") ||
         (!has("NVL") && !has("PCIe") && !has("GH200") && (has("H200") || has("B200") || has("B300")));
}

std::string driver_of(const Host& host) { return version_of(host, "driver"); }
std::string cuda_version_of(const Host& host) { return version_of(host, "cuda_driver"); }

std::map<std::string, std::string> other_versions_of(const Host& host) {
  std::map<std::string, std::string> versions = host.versions;
  versions.erase("driver");
  versions.erase("cuda_driver");
  versions.erase(hypervisor_key);
  return versions;
}

}  // namespace shakedown
