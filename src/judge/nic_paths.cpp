#include "judge/nic_paths.hpp"

#include <fmt/core.h>

#include "core/statistics.hpp"
#include "model/nic_ends.hpp"

namespace shakedown::judge {
namespace {

// The shares of the usual speed that one NIC's one-way results lack.
struct Losses {
  std::vector<double> loopback;
  std::vector<double> to_others;
  std::map<int, std::vector<double>> by_gpu;
};

// Against peers, unless they are too slow as well.
double loss_of(const Standards& standards, std::size_t task) {
  const auto shortfall = standards.assess(task);
  return shortfall ? shortfall->share : standards.loss_against_peers(task);
}

Losses losses_of(const Run& run, const Standards& standards, const Component& nic) {
  Losses losses;
  for (std::size_t index = 0; index < run.tasks.size(); ++index) {
    const Task& task = run.tasks[index];
    if (task.test->nics.empty() || std::ranges::count(task.hosts, nic.host) == 0 ||
        !standards.is_judged(index))
      continue;
    const std::vector<NicEnd> ends = nic_ends(task);
    for (const NicEnd& end : ends) {
      if (end.host != nic.host || end.nic != nic.index) continue;
      (end.gpu            ? losses.by_gpu[*end.gpu]
       : ends.size() == 1 ? losses.loopback
                          : losses.to_others)
          .push_back(loss_of(standards, index));
    }
  }
  return losses;
}

}  // namespace

std::optional<Advice> advice_for_nic(const Run& run, const Standards& standards, const Diagnosis& diagnosis) {
  const Component& nic = diagnosis.blame.components.front();
  if (diagnosis.blame.shape != Blame::Shape::part || nic.kind != ComponentKind::nic) return std::nullopt;
  const Losses losses = losses_of(run, standards, nic);
  const Nic* adapter = run.inventory.hosts[nic.host].find_nic(nic.index);
  if (adapter == nullptr || losses.loopback.empty()) return std::nullopt;
  // Half of the loss that was found separates what shares in it from what only varies.
  const double telling = std::min(diagnosis.symptoms.front().shortfall.share / 2, 0.1);
  const auto is_slow = [&](const std::vector<double>& own) { return !own.empty() && median(own) > telling; };
  const std::string& device = adapter->device;
  if (is_slow(losses.loopback) && (losses.to_others.empty() || is_slow(losses.to_others))) {
    return Advice{fmt::format("the adapter {} is slow even in loopback, which uses no cable", device),
                  "check its firmware, temperature and PCIe slot; if they are normal, have it replaced"};
  }
  if (is_slow(losses.to_others)) {
    return Advice{
        fmt::format("the cable or switch port of {} is slow, while the adapter is normal in loopback",
                    device),
        "clean or replace the cable and its optics, then try another switch port"};
  }
  for (const auto& [gpu, own] : losses.by_gpu) {
    if (!is_slow(own)) continue;
    return Advice{
        fmt::format("the PCIe path between {} and {} is slow, while the adapter is normal from host memory",
                    gpu_part(gpu), device),
        "check that ACS is off on the PCIe switch between them, and the IOMMU in pass-through; then "
        "reseat the switch's board or cable"};
  }
  return std::nullopt;
}

}  // namespace shakedown::judge
