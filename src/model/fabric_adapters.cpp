#include "model/fabric_adapters.hpp"

#include <algorithm>
#include <set>

#include "model/nccl_adapters.hpp"
#include "model/result_readings.hpp"

namespace shakedown {
namespace {

using Settings = std::map<std::string, std::string>;

struct Adapter {
  const Nic* nic = nullptr;
  std::string link_layer;
  double port_gb_per_s = 0;  // 0 while it is down, since a port then gives a made-up rate.
  double link_gb_per_s = 0;  // What its PCIe link is built for; 0 if unknown.
  bool is_barred = false;

  std::string kind() const { return nic->model + '|' + link_layer; }
};
using Adapters = std::vector<Adapter>;

// A virtual function takes the place of its physical function only where NCCL may use no other.
bool stands_alone(const Host& host, const Nic& nic, const Settings& settings) {
  if (nic.part_of.empty()) return true;
  const auto whole = std::ranges::find(host.nics, nic.part_of, &Nic::pci);
  return nic.rdma && whole != host.nics.end() && is_barred_from_nccl(*whole, settings) &&
         !is_barred_from_nccl(nic, settings);
}

Adapters list_adapters(const Host& host, const Settings& settings) {
  Adapters adapters;
  for (const Nic& nic : host.nics) {
    if (!stands_alone(host, nic, settings)) continue;
    const NicState state = nic.facts.empty() ? NicState{} : state_of(nic);
    adapters.push_back(
        {.nic = &nic,
         .link_layer = state.link_layer,
         .port_gb_per_s = nic.active ? state.gbit_per_s.value_or(0) / 8 : 0,
         .link_gb_per_s = state.hops.empty() ? nic.link_gb_per_s : state.hops.back().capable.gb_per_s(),
         .is_barred = is_barred_from_nccl(nic, settings)});
  }
  return adapters;
}

// The best of the kind with the most bandwidth, among those that NCCL may use if there are any. A topology
// file has no port rates, so there the PCIe links decide.
const Adapter* best_of_the_main_kind(const Adapters& adapters) {
  struct Kind {
    const Adapter* best = nullptr;
    std::set<std::string_view> cards;
    double ports = 0;
  };
  const auto speeds = [](const Adapter& adapter) {
    return std::pair{adapter.port_gb_per_s, adapter.link_gb_per_s};
  };
  std::map<std::pair<bool, std::string>, Kind> kinds;
  for (const Adapter& adapter : adapters) {
    if (!adapter.nic->rdma) continue;
    Kind& kind = kinds[{adapter.is_barred, adapter.kind()}];
    if (kind.best == nullptr || speeds(adapter) > speeds(*kind.best)) kind.best = &adapter;
    const bool is_new_card = kind.cards.insert(card_of(adapter.nic->pci)).second;
    if (is_new_card || adapter.nic->active) ++kind.ports;
  }
  const auto main = std::ranges::max_element(kinds, {}, [](const auto& entry) {
    const auto& [best, cards, ports] = entry.second;
    const double sum = best->port_gb_per_s > 0 ? best->port_gb_per_s * ports
                                               : best->link_gb_per_s * static_cast<double>(cards.size());
    return std::tuple{!best->is_barred, sum, ports};
  });
  return main == kinds.end() ? nullptr : main->second.best;
}

// HGX B200 manages its NVSwitches through ConnectX-7 functions on two PCIe lanes.
bool is_of_kind(const Adapter& adapter, const Adapter& best) {
  const bool is_for_management = adapter.link_gb_per_s > 0 && adapter.link_gb_per_s < best.link_gb_per_s / 7;
  return adapter.nic->model == best.nic->model && !is_for_management &&
         (adapter.link_layer.empty() || adapter.link_layer == best.link_layer);
}

// Where cards have two ports and most use one, the other is a spare.
void drop_spare_ports(std::vector<const Nic*>& nics) {
  const auto health = [](const Nic* nic) {
    return static_cast<int>(nic->rdma) + static_cast<int>(nic->active);
  };
  std::map<std::string_view, int> best_on_card;
  for (const Nic* nic : nics)
    best_on_card[card_of(nic->pci)] = std::max(best_on_card[card_of(nic->pci)], health(nic));
  const auto is_idle = [&](const Nic* nic) { return health(nic) < best_on_card.at(card_of(nic->pci)); };
  if (2 * std::ranges::count_if(nics, is_idle) >= std::ssize(best_on_card)) std::erase_if(nics, is_idle);
}

std::vector<const PciDevice*> gpus_on_the_bus(const Host& host) {
  std::vector<const PciDevice*> gpus;
  gpus.reserve(host.gpus.size() + host.unseen_gpus.size());
  for (const Gpu& gpu : host.gpus) gpus.push_back(&gpu);
  for (const UnseenGpu& gpu : host.unseen_gpus) gpus.push_back(&gpu);
  return gpus;
}

}  // namespace

std::vector<const Nic*> fabric_adapters(const Host& host, const Settings& settings) {
  const Adapters adapters = list_adapters(host, settings);
  const Adapter* best = best_of_the_main_kind(adapters);
  if (best == nullptr) return {};
  std::vector<const Nic*> nics;
  for (const Adapter& adapter : adapters) {
    if (is_of_kind(adapter, *best)) nics.push_back(adapter.nic);
  }
  drop_spare_ports(nics);

  const std::vector<const PciDevice*> gpus = gpus_on_the_bus(host);
  std::size_t with_their_own = 0;
  for (const PciDevice* gpu : gpus) {
    const auto is_beside = [&](const Nic* nic) { return gpu->shares_switch_with(*nic); };
    // A repair may have brought an adapter of another model, which is no slower.
    const auto stand_in = std::ranges::find_if(adapters, [&](const Adapter& other) {
      return is_beside(other.nic) && other.link_layer == best->link_layer && best->port_gb_per_s > 0 &&
             other.port_gb_per_s >= best->port_gb_per_s;
    });
    if (stand_in != adapters.end() && std::ranges::none_of(nics, is_beside)) nics.push_back(stand_in->nic);
    if (std::ranges::any_of(nics, is_beside)) ++with_their_own;
  }
  // Storage adapters may be of the same kind, but they are not on the GPUs' switches.
  if (2 * with_their_own > gpus.size()) {
    std::erase_if(nics, [&](const Nic* nic) {
      return std::ranges::none_of(gpus, [&](const PciDevice* gpu) { return gpu->shares_switch_with(*nic); });
    });
  }
  std::ranges::sort(nics, {}, &Nic::index);
  return nics;
}

std::size_t count_fabric_ports(const Inventory& inventory, const Host& host) {
  const auto rank = host.ranks.empty() ? SIZE_MAX : static_cast<std::size_t>(host.ranks.front());
  const Settings settings = rank < inventory.ranks.size() ? inventory.ranks[rank].settings : Settings{};
  return static_cast<std::size_t>(std::ranges::count_if(fabric_adapters(host, settings), &Nic::active));
}

}  // namespace shakedown
