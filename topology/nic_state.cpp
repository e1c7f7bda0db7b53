#include "topology/nic_state.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/numbers.hpp"
#include "core/platform.hpp"
#include "core/text.hpp"
#include "model/aer_counters.hpp"
#include "model/fabric_adapters.hpp"
#include "model/serialize.hpp"
#include "topology/link_state.hpp"

namespace shakedown::topology {
namespace {

namespace fs = std::filesystem;

std::string text_of(const fs::path& path) { return platform::read_system_file(path).value_or(""); }

void add_counters(Counters& counters, const fs::path& folder, std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (const auto count = read_leading_number(folder / name)) counters[name] += *count;
  }
}

// The address of the PCI function that a link such as `physfn` or `device` leads to. Empty if there is none.
std::string pci_behind(const fs::path& link) {
  constexpr std::string_view key = "PCI_SLOT_NAME=";
  const std::string event = text_of(link / "uevent");
  for (const std::string_view line : split(event, '\n')) {
    if (line.starts_with(key)) return normal_pci_address(line.substr(key.size())).value_or("");
  }
  return "";
}

std::vector<int> port_numbers(const fs::path& adapter) {
  std::vector<int> numbers;
  for (const fs::path& port : platform::list_system_folder(adapter / "ports")) {
    if (const auto number = to_number<int>(port.filename().string(), 10)) numbers.push_back(*number);
  }
  std::ranges::sort(numbers);
  return numbers;
}

bool is_active(const NicPort& port) { return port.state == "ACTIVE"; }

std::optional<double> active_gbit_per_s(const std::vector<NicPort>& ports, bool only_one_carries) {
  std::optional<double> rate;
  for (const NicPort& port : ports) {
    if (!is_active(port) || !port.gbit_per_s) continue;
    rate = only_one_carries ? std::max(rate, port.gbit_per_s) : rate.value_or(0) + *port.gbit_per_s;
  }
  return rate;
}

// A multi-plane ConnectX-8 has twelve ports, of which 3, 6, 9 and 12 carry data.
void read_ports(const fs::path& adapter, NicState& state) {
  for (const int number : port_numbers(adapter)) {
    const fs::path folder = adapter / "ports" / std::to_string(number);
    const std::string numbered_state = text_of(folder / "state");  // "4: ACTIVE"
    const NicPort& port =
        state.ports.emplace_back(NicPort{.name = std::to_string(number),
                                         .state = std::string{trim(split(numbered_state, ':').back())},
                                         .gbit_per_s = read_leading_number(folder / "rate")});
    if (state.port_state.empty() || is_active(port)) {
      state.port_state = port.state;
      state.gbit_per_s = port.gbit_per_s;
      state.link_layer = text_of(folder / "link_layer");
    }
    add_counters(state.counters, folder / "counters",
                 {"symbol_error", "link_error_recovery", "link_downed", "port_rcv_errors",
                  "local_link_integrity_errors"});
    // EFA and virtual functions have only these.
    add_counters(state.counters, folder / "hw_counters",
                 {"rx_icrc_encapsulated", "local_ack_timeout_err", "rx_drops", "unresponsive_remote_events",
                  "impaired_remote_conn_events"});
  }
  if (const auto rate = active_gbit_per_s(state.ports, false)) state.gbit_per_s = rate;
  if (state.ports.size() == 1) state.ports.clear();
}

// The interfaces that the card joins under this NIC's one RDMA device. A bond over two cards leaves each its
// own device, and is none of our business.
std::vector<fs::path> bond_members(const Nic& nic, const fs::path& sys) {
  std::vector<fs::path> members;
  for (const fs::path& own : platform::list_system_folder(sys / "bus/pci/devices" / nic.pci / "net")) {
    const std::string names = text_of(own / "master/bonding/slaves");
    for (const std::string_view name : split(names, ' ')) {
      const fs::path interface = sys / "class/net" / name;
      const std::string pci = name.empty() ? "" : pci_behind(interface / "device");
      if (pci == nic.pci || (card_of(pci) == card_of(nic.pci) &&
                             platform::list_system_folder(interface / "device/infiniband").empty()))
        members.push_back(interface);
    }
    if (members.size() > 1) return members;
    members.clear();
  }
  return members;
}

// Under RoCE the link is Ethernet, and its interfaces count what goes wrong with it. The RDMA port of a bond
// gives one member's rate, and stays active while any member is.
void read_ethernet(const Nic& nic, const fs::path& sys, NicState& state) {
  std::vector<fs::path> interfaces = bond_members(nic, sys);
  for (const fs::path& member : interfaces) {
    const double mbit_per_s = read_leading_number(member / "speed").value_or(0);
    state.bond_members.push_back(
        {.name = member.filename(),
         .state = text_of(member / "operstate") == "up" ? "ACTIVE" : "DOWN",
         .gbit_per_s = mbit_per_s > 0 ? std::optional{mbit_per_s / 1000} : std::nullopt});
  }
  if (interfaces.empty()) {
    interfaces = platform::list_system_folder(sys / "bus/pci/devices" / nic.pci / "net");
  } else {
    const bool has_standby = text_of(interfaces.front() / "master/bonding/mode").starts_with("active-backup");
    if (const auto rate = active_gbit_per_s(state.bond_members, has_standby)) state.gbit_per_s = rate;
  }
  for (const fs::path& interface : interfaces) {
    add_counters(state.counters, interface, {"carrier_down_count"});
    add_counters(state.counters, interface / "statistics", {"rx_crc_errors"});
  }
}

}  // namespace

NicState read_nic_state(const Nic& nic, const fs::path& sys) {
  NicState state{.hops = read_pcie_hops(nic)};
  if (!nic.rdma) return state;
  const fs::path adapter = sys / "class/infiniband" / nic.device;
  state.firmware = text_of(adapter / "fw_ver");
  state.guid = text_of(adapter / "node_guid");
  read_ports(adapter, state);
  read_aer_counters(nic.pci, state.counters, sys);
  if (state.link_layer == "Ethernet") read_ethernet(nic, sys, state);
  return state;
}

void survey_nics(std::vector<Nic>& nics, const fs::path& sys) {
  for (Nic& nic : nics) {
    const NicState state = read_nic_state(nic, sys);
    nic.facts = encode(state);
    nic.active = state.port_state == "ACTIVE";
    if (nic.active && state.ports.empty()) nic.active_ports = {1};
    for (const NicPort& port : state.ports) {
      if (is_active(port)) nic.active_ports.push_back(std::stoi(port.name));
    }
    for (const NicPort& member : state.bond_members) {
      const auto other =
          std::ranges::find(nics, pci_behind(sys / "class/net" / member.name / "device"), &Nic::pci);
      if (other != nics.end() && other->pci != nic.pci) other->part_of = nic.pci;
    }
    // In a guest or a container, a virtual function may be all there is of its adapter.
    const std::string physical = pci_behind(sys / "bus/pci/devices" / nic.pci / "physfn");
    if (const auto found = std::ranges::find(nics, physical, &Nic::pci); found != nics.end() && found->rdma)
      nic.part_of = physical;
  }
}

}  // namespace shakedown::topology
