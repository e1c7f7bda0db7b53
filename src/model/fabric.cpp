#include "model/fabric.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <set>
#include <utility>

#include "core/numbers.hpp"

namespace shakedown {

double Cable::gbit_per_s() const {
  static constexpr std::array<std::pair<std::string_view, double>, 9> lanes{{{"SDR", 2.5},
                                                                             {"DDR", 5},
                                                                             {"QDR", 10},
                                                                             {"FDR10", 10},
                                                                             {"FDR", 14},
                                                                             {"EDR", 25},
                                                                             {"HDR", 50},
                                                                             {"NDR", 100},
                                                                             {"XDR", 200}}};
  for (const auto& [name, rate] : lanes) {
    if (name == speed) return rate * width;
  }
  return 0;
}

bool is_consistent(const Fabric& fabric, std::size_t host_count) {
  const auto has_level = [&](const Switch& one) {
    return one.level >= 0 && std::cmp_less(one.level, fabric.switches.size());
  };
  const auto has_host = [&](const Adapter& adapter) { return !adapter.host || *adapter.host < host_count; };
  const auto has_ends = [&](const Cable& cable) {
    if (cable.to >= fabric.switches.size()) return false;
    if (cable.from_adapter) return cable.from < fabric.adapters.size();
    return cable.from < fabric.switches.size() &&
           fabric.switches[cable.from].level <= fabric.switches[cable.to].level;
  };
  return std::ranges::all_of(fabric.switches, has_level) && std::ranges::all_of(fabric.adapters, has_host) &&
         std::ranges::all_of(fabric.cables, has_ends);
}

std::optional<std::string> normal_guid(std::string_view text) {
  std::string digits{text.substr(text.starts_with("0x") || text.starts_with("0X") ? 2 : 0)};
  std::erase(digits, ':');
  const auto number = to_number<std::uint64_t>(digits, 16);
  if (!number) return std::nullopt;
  return fmt::format("{:016x}", *number);
}

Component switch_component(const Fabric& fabric, std::size_t index) {
  return {.kind = fabric.switches[index].level == 0 ? ComponentKind::leaf : ComponentKind::spine,
          .index = static_cast<int>(index)};
}

Component cable_component(std::size_t index) {
  return {.kind = ComponentKind::cable, .index = static_cast<int>(index)};
}

std::string adapter_name(const Adapter& adapter) {
  if (adapter.host_name.empty()) return "adapter 0x" + adapter.guid;
  return adapter.device.empty() ? adapter.host_name : adapter.host_name + " " + adapter.device;
}

std::string cable_name(const Fabric& fabric, std::size_t index) {
  const Cable& cable = fabric.cables[index];
  const std::string from =
      cable.from_adapter ? adapter_name(fabric.adapters[cable.from]) : fabric.switches[cable.from].name;
  const std::string& to = fabric.switches[cable.to].name;
  if (!fabric.knows_cables()) return fmt::format("{} to {}", from, to);
  return fmt::format("{} port {} to {} port {}", from, cable.from_port, to, cable.to_port);
}

FabricComponent named_component(const Fabric& fabric, const Component& component) {
  const auto index = static_cast<std::size_t>(component.index);
  return {component.kind,
          component.kind == ComponentKind::cable ? cable_name(fabric, index) : fabric.switches[index].name};
}

FabricMap::FabricMap(const Inventory& inventory)
    : FabricMap{inventory.fabric.get(), inventory.hosts.size()} {}

FabricMap::FabricMap(const Fabric* fabric, std::size_t host_count) : fabric_{fabric}, of_host_(host_count) {
  if (fabric == nullptr) return;
  for (auto* lists : {&from_adapters_, &up_, &down_}) lists->resize(fabric->switches.size());
  for (std::size_t index = 0; index < fabric->cables.size(); ++index) {
    const Cable& cable = fabric->cables[index];
    if (cable.from_adapter) {
      from_adapters_[cable.to].push_back(index);
      if (const auto host = fabric->adapters[cable.from].host) of_host_[*host].push_back(index);
    } else if (fabric->switches[cable.from].level < fabric->switches[cable.to].level) {
      up_[cable.from].push_back(index);
      down_[cable.to].push_back(index);
    }
  }
}

std::optional<std::size_t> FabricMap::cable_of(std::size_t host, int nic) const {
  for (const std::size_t index : of_host_[host]) {
    if (!fabric_->knows_cables() || fabric_->adapters[fabric_->cables[index].from].nic == nic) return index;
  }
  return std::nullopt;
}

std::optional<std::size_t> FabricMap::leaf_of(std::size_t host, int nic) const {
  const auto cable = cable_of(host, nic);
  return cable ? std::optional{fabric_->cables[*cable].to} : std::nullopt;
}

FabricMap::Indexes FabricMap::leaves_of(std::size_t host) const {
  std::set<std::size_t> leaves;
  for (const std::size_t index : of_host_[host]) leaves.insert(fabric_->cables[index].to);
  return {leaves.begin(), leaves.end()};
}

FabricMap::Indexes FabricMap::hosts_under(std::size_t switch_index) const {
  std::set<std::size_t> hosts;
  std::set<std::size_t> seen{switch_index};
  for (Indexes pending{switch_index}; !pending.empty();) {
    const std::size_t at = pending.back();
    pending.pop_back();
    for (const std::size_t index : from_adapters_[at]) {
      if (const auto host = fabric_->adapters[fabric_->cables[index].from].host) hosts.insert(*host);
    }
    for (const std::size_t index : down_[at]) {
      const std::size_t below = fabric_->cables[index].from;
      if (seen.insert(below).second) pending.push_back(below);
    }
  }
  return {hosts.begin(), hosts.end()};
}

}  // namespace shakedown
