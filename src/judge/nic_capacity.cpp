#include "judge/nic_capacity.hpp"

#include <fmt/core.h>

namespace shakedown::judge {
namespace {

// What is left of a PCIe link after the headers of an adapter's packets.
constexpr double pcie_payload_share = 0.8;

}  // namespace

std::optional<Capacity> capacity_of(const Evidence& evidence, const NicEnd& end) {
  const Host& host = evidence.run.inventory.hosts[end.host];
  const Nic* nic = host.find_nic(end.nic);
  const Gpu* gpu = end.gpu ? host.find_gpu(*end.gpu) : nullptr;
  if (nic == nullptr || (end.gpu && gpu == nullptr)) return std::nullopt;
  const NicEvidence& own = evidence.nics[end.host].at(end.nic);
  const std::optional<double> gbit_per_s =
      own.expected_gbit_per_s ? own.expected_gbit_per_s : own.before.gbit_per_s;
  if (!gbit_per_s) return std::nullopt;
  Capacity least{*gbit_per_s / 8, fmt::format("a {} Gbit/s port", *gbit_per_s)};
  const auto cross = [&](const PcieLink& link) {
    const double speed = pcie_payload_share * link.gb_per_s();
    if (speed > 0 && speed < least.speed) least = {speed, fmt::format("the payload of PCIe {}", link.text())};
  };
  for (const PcieHop& hop : own.before.hops) {
    // Traffic to a GPU turns at their lowest common switch.
    if (gpu == nullptr || std::ranges::count(gpu->bridges, hop.pci) == 0) cross(hop.capable);
  }
  if (gpu == nullptr) {
    // A virtual machine may hide a narrower link to the CPU.
    least.is_certain = !nic->bridges.empty();
    return least;
  }
  cross(evidence.gpus[end.host].at(gpu->index).expected_link.value_or(PcieLink{}));
  // Many CPUs are slow by design at passing data from one root port to another.
  least.is_certain = gpu->shares_switch_with(*nic);
  return least;
}

std::string traits_of(const Inventory& inventory, const NicEnd& end) {
  const Host& host = inventory.hosts[end.host];
  const Nic* nic = host.find_nic(end.nic);
  const Gpu* gpu = end.gpu ? host.find_gpu(*end.gpu) : nullptr;
  if (nic == nullptr) return "";
  if (gpu == nullptr) return fmt::format("{}|{}|{}", nic->model, host.cpu_model, nic->bridges.size());
  return fmt::format("{}|{}|{}{}", nic->model, gpu->model, gpu->shares_switch_with(*nic),
                     gpu->numa == nic->numa);
}

}  // namespace shakedown::judge
