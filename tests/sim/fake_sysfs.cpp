#include "tests/sim/fake_sysfs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/text.hpp"
#include "tests/sim/machine.hpp"

namespace shakedown::sim {
namespace {

// The link below a root or downstream port, which both of its ends show.
std::optional<PcieLink> link_at(const std::string& pci) {
  const auto search = [&](const auto& devices, Part (*part_at)(int)) -> std::optional<PcieLink> {
    for (std::size_t index = 0; index < devices.size(); ++index) {
      const std::vector<std::string>& bridges = devices[index].bridges;
      const Part part = part_at(static_cast<int>(index));
      if (devices[index].pci == pci || (!bridges.empty() && bridges.back() == pci)) {
        const bool is_idle_gpu = part.name.starts_with("gpu") && !is_loaded();
        return PcieLink{is_idle_gpu ? 1 : part.link().generation, part.link().width};
      }
      if (std::count(bridges.begin(), bridges.end(), pci) > 0) return part.bridge_link();
    }
    return std::nullopt;
  };
  const auto link = search(machine().unseen_gpus, gpu_at);
  return link ? link : search(machine().nics, nic_at);
}

std::optional<std::string> read_pci(const std::string& pci, std::string_view file) {
  constexpr std::array speeds{"2.5", "5.0", "8.0", "16.0", "32.0", "64.0"};
  auto link = link_at(pci);
  if (!link || file.find("_link_") == std::string_view::npos) return std::nullopt;
  if (file.starts_with("max")) link = PcieLink{scenario().platform.pcie_generation, 16};
  if (file.ends_with("width")) return std::to_string(link->width);
  return fmt::format("{} GT/s PCIe",
                     speeds.at(static_cast<std::size_t>(std::clamp(link->generation, 1, 6) - 1)));
}

std::optional<std::string> read_adapter(std::string_view device, std::string_view file) {
  const auto& nics = machine().nics;
  const auto nic =
      std::find_if(nics.begin(), nics.end(), [&](const Nic& one) { return one.device == device; });
  if (nic == nics.end()) return std::nullopt;
  const Part part = nic_at(static_cast<int>(nic - nics.begin()));
  if (file == "state") return part.has("port_down") ? "1: DOWN" : "4: ACTIVE";
  if (file == "rate")
    return scenario().platform.nic_gb_per_s > 30 ? "400 Gb/sec (4X NDR)" : "200 Gb/sec (4X HDR)";
  if (file == "fw_ver") return "28.0.simulated";
  if (file == "node_guid") return fmt::format("0000:0000:{:04x}:{:04x}", this_host() + 1, nic - nics.begin());
  // Ranks read the counters before the run, and workers after it.
  return file == "link_downed" && part.has("port_errors") && !worker_name().empty() ? "6" : "0";
}

}  // namespace

std::optional<std::string> read_sysfs(const std::string& path) {
  const auto names = split(path, '/');
  if (path.starts_with("/sys/bus/pci/devices/")) return read_pci(std::string{names.at(5)}, names.back());
  if (path.starts_with("/sys/class/infiniband/")) return read_adapter(names.at(4), names.back());
  return std::nullopt;
}

}  // namespace shakedown::sim
