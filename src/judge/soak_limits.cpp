#include "judge/soak_limits.hpp"

#include <algorithm>

#include "model/soak_lines.hpp"

namespace shakedown::judge {

std::optional<SeriesLimits> limits_of_series(std::string_view name, const Limits& order) {
  constexpr const char* cooling =
      "check this GPU's cooling, and compare its temperature with its neighbours'";
  const PeerLimits drift{std::min(order.compute_warn, order.compute_fail), order.compute_fail};
  // At the power limit each chip finds its own clock, so healthy GPUs differ more than in a short test.
  const PeerLimits peers{1.5 * drift.warn, 1.5 * order.compute_fail};
  if (name.starts_with(soak_lines::gemm))
    return SeriesLimits{"GEMM", Resource::compute, drift, peers, cooling};
  if (name == soak_lines::memory) {
    return SeriesLimits{
        "memory test", Resource::hbm, drift, peers,
        "check the GPU's memory clock, memory temperature and remapped rows in `nvidia-smi -q`"};
  }
  if (name == soak_lines::copies) {
    return SeriesLimits{
        .label = "host copy",
        .resource = Resource::pcie,
        .drift = {0.30, 0.60},
        .peers = {0.40, 0.60},
        .fix = "run `--suite copy` on this host, which tells its link from the host's memory"};
  }
  if (name == soak_lines::all_reduce) {
    const PeerLimits loose = peer_limits(Spread::loose);
    return SeriesLimits{.label = "all-reduce",
                        .resource = Resource::peer_link,
                        .drift = loose,
                        .peers = loose,
                        .fix = "run `--suite copy,nccl` on this host, which finds the slow GPU or link"};
  }
  // These writes cross switches that other hosts load too, so a shortfall cannot condemn the host.
  if (name == soak_lines::rdma) {
    return SeriesLimits{
        "RDMA",
        Resource::nic,
        {0.15},
        {0.15},
        "run `--suite rdma,uplinks`, which tells a slow adapter or cable from a crowded switch"};
  }
  // The sensors only explain a speed.
  if (name == soak_lines::clock) return SeriesLimits{"SM clock", Resource::compute, {0.10}, {0.15}, cooling};
  if (name == soak_lines::power) {
    return SeriesLimits{"power",
                        Resource::compute,
                        {0.15},
                        {0.15},
                        "look in `nvidia-smi -q -d PERFORMANCE` under load for what holds this GPU back"};
  }
  if (name == soak_lines::temperature)
    return SeriesLimits{"temperature", Resource::compute, {15}, {20}, cooling, true};
  return std::nullopt;
}

}  // namespace shakedown::judge
