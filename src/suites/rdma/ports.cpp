#include "suites/rdma/ports.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "model/fabric_adapters.hpp"
#include "model/nccl_adapters.hpp"
#include "model/result_readings.hpp"

namespace shakedown::suites::raw_rdma {
namespace {

// A topology file gives no link layer, but udev names EFA's devices unlike the others.
bool is_infiniband_or_roce(const Nic& nic, const NicState& state) {
  if (state.link_layer.empty()) return !nic.device.starts_with("rdmap") && !nic.device.starts_with("efa");
  return state.link_layer == "InfiniBand" || state.link_layer == "Ethernet";
}

// HGX B200 manages its NVSwitches through InfiniBand ports on two PCIe lanes. A front-end network often does
// not carry RoCE, and does carry the job's own files and messages.
std::string reason_to_leave_out(const Adapter& adapter, const NicState& state,
                                const rdma::Variables& settings) {
  const std::string& device = adapter.nic->device;
  if (adapter.is_down) return fmt::format("the port of {} is down", device);
  if (adapter.ports.empty()) return fmt::format("NCCL_IB_HCA leaves {} out", device);
  if (!adapter.is_secondary) return "";
  if (!state.hops.empty() && state.hops.back().capable.width <= 2) return device + " is for management";
  if (adapter.link_layer != "Ethernet" || settings.contains("NCCL_IB_HCA")) return "";
  return device + " is an Ethernet port beside the GPUs' fabric; to test it, allow it in NCCL_IB_HCA";
}

}  // namespace

std::vector<Adapter> adapters_of(const Inventory& inventory, const Host& host) {
  const rdma::Variables& settings = inventory.ranks.at(static_cast<std::size_t>(host.ranks.front())).settings;
  const std::vector<const Nic*> fabric = fabric_adapters(host, settings);
  std::vector<Adapter> adapters;
  for (const Nic& nic : host.nics) {
    const bool is_on_fabric = std::ranges::count(fabric, &nic) > 0;
    if (!nic.rdma || (!nic.part_of.empty() && !is_on_fabric)) continue;
    const NicState state = nic.facts.empty() ? NicState{} : state_of(nic);
    if (!is_infiniband_or_roce(nic, state)) continue;
    Adapter adapter{.nic = &nic,
                    .link_layer = state.link_layer,
                    .ports = ports_allowed_to_nccl(nic, settings),
                    .is_down = !nic.active,
                    .variables = rdma::fabric_variables(settings)};
    for (const Gpu& gpu : host.gpus) {
      if (std::ranges::count(gpu.all_nics(), nic.index) > 0) adapter.gpus.push_back(&gpu);
    }
    adapter.is_secondary = adapter.gpus.empty() && !is_on_fabric;
    adapter.left_out = reason_to_leave_out(adapter, state, settings);
    adapters.push_back(std::move(adapter));
  }
  return adapters;
}

std::vector<std::pair<const Adapter*, const Adapter*>> match_adapters(const std::vector<Adapter>& first,
                                                                      const std::vector<Adapter>& second) {
  using Likeness = bool (*)(const Adapter&, const Adapter&);
  constexpr std::array<Likeness, 3> likenesses{
      [](const Adapter& one, const Adapter& other) {
        return !one.gpus.empty() && !other.gpus.empty() && one.gpus[0]->index == other.gpus[0]->index;
      },
      [](const Adapter& one, const Adapter& other) {
        return !one.nic->pci.empty() && one.nic->pci == other.nic->pci;
      },
      [](const Adapter& one, const Adapter& other) { return one.nic->device == other.nic->device; }};
  std::vector<std::pair<const Adapter*, const Adapter*>> pairs;
  std::set<const Adapter*> taken;
  for (const Likeness are_alike : likenesses) {
    for (const Adapter& one : first) {
      for (const Adapter& other : second) {
        if (!are_alike(one, other) || one.link_layer != other.link_layer || taken.contains(&one) ||
            taken.contains(&other))
          continue;
        pairs.emplace_back(&one, &other);
        taken.insert({&one, &other});
      }
    }
  }
  return pairs;
}

}  // namespace shakedown::suites::raw_rdma
