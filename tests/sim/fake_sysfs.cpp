#include "tests/sim/fake_sysfs.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "tests/sim/machine.hpp"

namespace shakedown::sim {
namespace {

// Both ends of a link show it. An idle GPU slows its own.
std::optional<PcieLink> link_at(const std::string& pci, bool at_best) {
  const Board& board = board_of(this_host());
  const auto found = board.link_at.find(pci);
  if (found == board.link_at.end()) return std::nullopt;
  const Board::Link& wired = board.links[found->second];
  if (at_best) return wired.built;
  const PcieLink link = link_state(this_host(), found->second);
  return wired.device.starts_with("gpu") && !is_loaded() ? PcieLink{1, link.width} : link;
}

// Faults count on the part's own link, once a test runs. The probe reads the counts that they start from.
std::optional<std::string> read_aer(const PciDevice& device, const Part& part, std::string_view file) {
  std::size_t above = 0;
  for (; file.starts_with("../"); file.remove_prefix(3)) ++above;
  if (above > device.bridges.size()) return std::nullopt;
  if (file == "uevent")
    return "PCI_SLOT_NAME=" + (above == 0 ? device.pci : device.bridges[device.bridges.size() - above]);
  const bool has_run = above == 0 && !worker_name().empty() && worker_name() != "probe";
  const auto grown = [&](const char* fault) { return has_run ? part.value(fault, 0) : 0; };
  if (file == "aer_dev_correctable")
    return fmt::format("BadTLP {0:.0f}\nNonFatalErr 0\nTOTAL_ERR_COR {0:.0f}", grown("aer_correctable"));
  if (file == "aer_dev_nonfatal")
    return fmt::format("CmpltTO {0:.0f}\nUnsupReq 0\nTOTAL_ERR_NONFATAL {0:.0f}", grown("aer_uncorrectable"));
  return file == "aer_dev_fatal" ? std::optional<std::string>{"TOTAL_ERR_FATAL 0"} : std::nullopt;
}

std::optional<std::string> read_aer(const std::string& pci, std::string_view file) {
  for (const UnseenGpu& gpu : machine().unseen_gpus) {
    if (gpu.pci == pci) return read_aer(gpu, gpu_at(gpu.index), file);
  }
  for (const Nic& nic : machine().nics) {
    if (nic.pci == pci) return read_aer(nic, nic_at(nic.index), file);
  }
  return std::nullopt;
}

std::optional<std::string> read_pci(const std::string& pci, std::string_view file) {
  if (file.ends_with("uevent") || file.find("aer_dev_") != std::string_view::npos) return read_aer(pci, file);
  constexpr std::array speeds{"2.5", "5.0", "8.0", "16.0", "32.0", "64.0"};
  const auto link = link_at(pci, file.starts_with("max"));
  if (!link || file.find("_link_") == std::string_view::npos) return std::nullopt;
  if (file.ends_with("width")) return std::to_string(link->width);
  return fmt::format("{} GT/s PCIe",
                     speeds.at(static_cast<std::size_t>(std::clamp(link->generation, 1, 6) - 1)));
}

// `name` is an RDMA device or a PCI address.
std::optional<int> find_nic(std::string_view name) {
  const auto& nics = machine().nics;
  const auto nic = std::find_if(nics.begin(), nics.end(),
                                [&](const Nic& one) { return one.device == name || one.pci == name; });
  return nic != nics.end() ? std::optional{static_cast<int>(nic - nics.begin())} : std::nullopt;
}

// Ranks read the counters before the run, and workers after it.
const char* times_downed(const Part& nic) {
  return nic.has("port_errors") && !worker_name().empty() ? "6" : "0";
}

std::optional<std::string> read_adapter(int index, const std::string& file) {
  const Part nic = nic_at(index);
  const auto gbit_per_s = static_cast<int>(8 * nic.port_gb_per_s());
  const bool is_ethernet = nic.has("port_ethernet");
  const std::map<std::string, std::string> files{
      {"fw_ver", "28.0.simulated"},
      {"node_guid", guid_of(this_host(), index)},
      {"ports/1/state", nic.has("port_down") ? "1: DOWN" : "4: ACTIVE"},
      {"ports/1/rate", fmt::format("{} Gb/sec (4X {})", gbit_per_s,
                                   gbit_per_s >= 400   ? "NDR"
                                   : gbit_per_s >= 200 ? "HDR"
                                                       : "EDR")},
      {"ports/1/link_layer", is_ethernet                            ? "Ethernet"
                             : scenario().platform.efas_per_gpu > 0 ? "Unknown"
                                                                    : "InfiniBand"},
      {"ports/1/counters/link_downed", nic.has("port_counters_full") ? "255"
                                       : is_ethernet                 ? "0"
                                                                     : times_downed(nic)},
      {"ports/1/counters/symbol_error", "0"},
      {"ports/1/counters/port_rcv_errors", "0"},
      {"ports/1/counters/link_error_recovery", "0"},
      {"ports/1/counters/local_link_integrity_errors", "0"},
      {"net/eth/carrier_down_count", times_downed(nic)},
      {"net/eth/statistics/rx_crc_errors", "0"}};
  return files.contains(file) ? std::optional{files.at(file)} : std::nullopt;
}

// The device and the rest of a path under `folder`; nothing for a path elsewhere.
std::optional<std::pair<std::string, std::string>> under(std::string_view folder, const std::string& path) {
  const auto slash = path.find('/', folder.size());
  if (!path.starts_with(folder) || slash == std::string::npos) return std::nullopt;
  return std::pair{path.substr(folder.size(), slash - folder.size()), path.substr(slash + 1)};
}

constexpr std::string_view pci_devices = "/sys/bus/pci/devices/";

}  // namespace

std::optional<std::string> read_sysfs(const std::string& path) {
  const auto on_bus = under(pci_devices, path);
  if (on_bus && !on_bus->second.starts_with("net/")) return read_pci(on_bus->first, on_bus->second);
  const auto file = on_bus ? on_bus : under("/sys/class/infiniband/", path);
  const auto nic = file ? find_nic(file->first) : std::nullopt;
  return nic ? read_adapter(*nic, file->second) : std::nullopt;
}

std::vector<std::filesystem::path> list_sysfs(const std::string& path) {
  const auto folder = under(pci_devices, path);
  if (folder && folder->second == "net" && find_nic(folder->first)) return {path + "/eth"};
  if (const auto adapter = under("/sys/class/infiniband/", path); adapter && adapter->second == "ports")
    return {path + "/1"};
  return {};
}

}  // namespace shakedown::sim
