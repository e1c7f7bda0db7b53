#include "tests/sim/network.hpp"

#include <algorithm>
#include <set>

#include "tests/sim/switches.hpp"

namespace shakedown::sim {
namespace {

Links links_to_nic(int host, int gpu) {
  const Links& own = board_of(host).links_above.at(gpu_part(gpu));
  const Links& nics = board_of(host).links_above.at(nic_of(host, gpu).name);
  Links links = below_the_fork(own, nics);
  for (const std::size_t link : below_the_fork(nics, own)) links.push_back(link);
  return links;
}

}  // namespace

Part nic_of(int host, int gpu) {
  return {host, nic_part(board_of(host).nic_of_gpu.at(static_cast<std::size_t>(gpu)))};
}

double exit_gb_per_s(int host, int gpu, const std::vector<int>& busy) {
  const Part nic = nic_of(host, gpu);
  std::map<std::size_t, double> flows;
  for (const int other : busy) {
    for (const std::size_t link : links_to_nic(host, other)) ++flows[link];
  }
  const Part own{host, gpu_part(gpu)};
  double rate = nic.nic_gb_per_s() * own.value("slow_gpudirect", 1) / flows.at(nic.links().back());
  for (const std::size_t link : links_to_nic(host, gpu))
    rate = std::min(rate, link_gb_per_s(host, link) / flows.at(link));
  // NCCL deals its channels out evenly, so the slowest of a GPU's several NICs sets the pace.
  if (const auto extra = board_of(host).extra_nics_of_gpu.find(gpu);
      extra != board_of(host).extra_nics_of_gpu.end()) {
    for (const int index : extra->second) rate = std::min(rate, Part{host, nic_part(index)}.nic_gb_per_s());
    rate = std::min(rate * static_cast<double>(extra->second.size() + 1),
                    link_gb_per_s(host, Part{host, gpu_part(gpu)}.links().back()));
  }
  // Without its own NIC, NCCL borrows a neighbour's.
  return nic.has("port_down") || nic.has("missing") ? 0.4 * rate : rate;
}

bool has_shared_exits(int host) {
  std::set<std::size_t> used;
  for (const UnseenGpu& gpu : board_of(host).host.unseen_gpus) {
    for (const std::size_t link : links_to_nic(host, gpu.index)) {
      if (!used.insert(link).second) return true;
    }
  }
  return false;
}

Part mpi_nic_of(int host) { return {host, nic_part(board_of(host).first_rdma_nic)}; }

double path_factor(const Part& nic, int peer) {
  constexpr double gain_under_one_leaf = 1.03;
  const int per_leaf = scenario().fabric.hosts_per_leaf;
  const bool share_a_leaf = per_leaf > 0 && nic.host / per_leaf == peer / per_leaf;
  // NCCL and MPI are not told of a path that carries nothing. They only crawl.
  const double share = std::max(share_alone(nic, {peer, nic.name}), 0.001);
  return share * scenario().path_fraction(nic.host, nic.name, peer) *
         (share_a_leaf ? gain_under_one_leaf : 1);
}

}  // namespace shakedown::sim
