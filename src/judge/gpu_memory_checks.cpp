#include <fmt/core.h>

#include "judge/inspection.hpp"

namespace shakedown::judge {
namespace {

// CUDA shows about 99% of a GPU's nominal memory, and down to 91% where ECC takes its share. A lost stack of
// HBM is 12% or more.
constexpr double gpu_share_of_ordered = 0.90;
// Drivers reserve a little more or less. Between ECC on and off, the share above applies.
constexpr double gpu_share_of_peers = 0.97;

// The GPUs of one model, which are all built with the same memory.
struct GpuPeers {
  std::vector<double> gib;
  std::set<bool> ecc_modes;
};

struct GpuStandard {
  double largest_gib = 0;
  Rule rule;
};

GpuStandard standard_of(const GpuPeers& peers) {
  const double largest = *std::max_element(peers.gib.begin(), peers.gib.end());
  const double share = peers.ecc_modes.size() > 1 ? gpu_share_of_ordered : gpu_share_of_peers;
  const auto full =
      std::count_if(peers.gib.begin(), peers.gib.end(), [&](double gib) { return gib >= share * largest; });
  GpuStandard standard{
      largest,
      {"GPU memory", Bound::at_least, std::nullopt, "GiB",
       fmt::format("{:.0f}% of what GPUs of its model have", share * 100), 2 * full < std::ssize(peers.gib)}};
  if (largest > 0) standard.rule.limit = share * largest;
  return standard;
}

void check_gpu_memory(Inspection& inspection, const Component& part, const Gpu& gpu, const GpuStandard& peers,
                      bool has_peers) {
  const std::optional<double> ordered = inspection.order.gpu_memory_gib;
  const double gib = to_gib(gpu.memory);
  const auto add = [&](Severity severity, const std::string& against) {
    inspection.add(part, severity, Kind::missing,
                   fmt::format("it has {:.1f} GiB of memory, {}", gib, against),
                   "compare `nvidia-smi -q -d MEMORY` with the delivery note, and have the GPU replaced");
  };
  if (ordered) {
    const Rule rule{"GPU memory", Bound::at_least, gpu_share_of_ordered * *ordered, "GiB",
                    fmt::format("{:.0f}% of the order's {} GiB", gpu_share_of_ordered * 100, *ordered)};
    if (gpu.memory == 0) return inspection.doubt_unreadable(rule, part);
    if (inspection.log.breaks(rule, part, gib))
      return add(Severity::fail, fmt::format("and {} GiB were ordered", *ordered));
  }
  if (!has_peers) {
    if (!ordered) inspection.log.skip(peers.rule, part, Gap::no_peers);
  } else if (gpu.memory == 0) {
    inspection.log.skip(peers.rule, part, Gap::unreadable);
  } else if (inspection.log.breaks(peers.rule, part, gib)) {
    add(peers.rule.severity(), fmt::format("where others of its model have {:.1f} GiB", peers.largest_gib));
  }
}

}  // namespace

void inspect_gpu_memory(Inspection& inspection) {
  const std::vector<Host>& hosts = inspection.hosts;
  std::map<std::string, GpuPeers> by_model;
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    for (const Gpu& gpu : hosts[host].gpus) {
      GpuPeers& peers = by_model[gpu.model];
      peers.gib.push_back(to_gib(gpu.memory));
      peers.ecc_modes.insert(inspection.evidence.gpus[host].at(gpu.index).before.ecc_enabled.value_or(true));
    }
  }
  std::map<std::string, GpuStandard> standards;
  for (const auto& [model, peers] : by_model) standards[model] = standard_of(peers);
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    for (const Gpu& gpu : hosts[host].gpus) {
      const Component part = part_of(host, ComponentKind::gpu, gpu.index);
      if (!gpu.mig) {
        check_gpu_memory(inspection, part, gpu, standards[gpu.model], by_model[gpu.model].gib.size() > 1);
      } else {
        inspection.log.skip(standards[gpu.model].rule, part, Gap::mig_slice);
      }
    }
  }
}

}  // namespace shakedown::judge
