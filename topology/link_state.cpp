#include "topology/link_state.hpp"

#include <algorithm>
#include <array>

#include "core/platform.hpp"
#include "core/text.hpp"

namespace shakedown::topology {
namespace {

namespace fs = std::filesystem;

// The number that a file starts with: "32.0 GT/s PCIe", "400 Gb/sec (4X NDR)". Nothing for "Unknown" or
// "N/A".
std::optional<double> leading_number(const fs::path& path) {
  const std::string text = platform::read_system_file(path).value_or("");
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  return end != text.c_str() ? std::optional{number} : std::nullopt;
}

// `which` is "current" or "max".
std::optional<PcieLink> read_link(const std::string& pci, const std::string& which) {
  constexpr std::array transfers_per_ns{2.5, 5.0, 8.0, 16.0, 32.0, 64.0};
  const fs::path folder = pci_folder(pci);
  const auto speed = leading_number(folder / (which + "_link_speed"));
  const auto width = leading_number(folder / (which + "_link_width"));
  const auto* const generation =
      std::find(transfers_per_ns.begin(), transfers_per_ns.end(), speed.value_or(0));
  // A device that has fallen off the bus reads as all ones.
  if (generation == transfers_per_ns.end() || !width || *width < 1 || *width > 32) return std::nullopt;
  return PcieLink{static_cast<int>(generation - transfers_per_ns.begin()) + 1, static_cast<int>(*width)};
}

void add_counters(Counters& counters, const fs::path& folder, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const auto count = leading_number(folder / name)) counters[name] += *count;
  }
}

}  // namespace

std::vector<PcieHop> read_pcie_hops(const PciDevice& device) {
  std::vector<std::string> chain = device.bridges;
  chain.push_back(device.pci);
  // A link joins a root or downstream port to what is below it, so links pair the chain up from the device.
  std::vector<PcieHop> hops;
  for (auto lower = static_cast<std::ptrdiff_t>(chain.size()) - 1; lower >= 0; lower -= 2) {
    const std::string& pci = chain[static_cast<std::size_t>(lower)];
    const auto now = read_link(pci, "current");
    const auto own = read_link(pci, "max");
    if (!now || !own) continue;
    const PcieLink port =
        (lower > 0 ? read_link(chain[static_cast<std::size_t>(lower - 1)], "max") : own).value_or(*own);
    hops.insert(hops.begin(),
                {pci, *now, {std::min(own->generation, port.generation), std::min(own->width, port.width)}});
  }
  return hops;
}

NicState read_nic_state(const Nic& nic) {
  NicState state{.hops = read_pcie_hops(nic)};
  if (!nic.rdma) return state;
  const fs::path adapter = fs::path{"/sys/class/infiniband"} / nic.device;
  const fs::path port = adapter / "ports/1";
  const std::string numbered_state = platform::read_system_file(port / "state").value_or("");  // "4: ACTIVE"
  state.port_state = trim(split(numbered_state, ':').back());
  state.gbit_per_s = leading_number(port / "rate");
  state.firmware = platform::read_system_file(adapter / "fw_ver").value_or("");
  state.guid = platform::read_system_file(adapter / "node_guid").value_or("");
  add_counters(state.counters, port / "counters",
               {"symbol_error", "link_error_recovery", "link_downed", "port_rcv_errors",
                "local_link_integrity_errors"});
  // Those are InfiniBand's. Under RoCE the link is Ethernet, and its interface counts what goes wrong with
  // it.
  if (platform::read_system_file(port / "link_layer") == "Ethernet") {
    for (const fs::path& interface : platform::list_system_folder(pci_folder(nic.pci) / "net")) {
      add_counters(state.counters, interface, {"carrier_down_count"});
      add_counters(state.counters, interface / "statistics", {"rx_crc_errors"});
    }
  }
  return state;
}

}  // namespace shakedown::topology
