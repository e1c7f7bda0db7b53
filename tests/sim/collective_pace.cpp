#include "tests/sim/collective_pace.hpp"

#include <algorithm>
#include <cmath>

#include "tests/sim/scenario.hpp"

namespace shakedown::sim {

CollectivePace::CollectivePace(const std::vector<Member>& members)
    : ranks_{static_cast<int>(members.size())},
      peer_gb_per_s_{std::ranges::min(members, {}, &Member::peer_gb_per_s).peer_gb_per_s},
      nic_gb_per_s_{std::ranges::min(members, {}, &Member::nic_gb_per_s).nic_gb_per_s} {
  for (const Member& member : members) ++gpus_on_[member.host];
}

double CollectivePace::seconds(Collective collective, double size) const {
  constexpr double start_up_s = 25e-6;
  const double on_bus = size * std::max(bus_factor(collective, ranks_), 0.1) / 1e9;
  if (!spans_hosts()) return start_up_s + on_bus / bus_gb_per_s_in_host(collective);
  return start_up_s * (2 + std::log2(gpus_on_.size())) + on_bus / bus_gb_per_s_over_hosts(collective);
}

double CollectivePace::bus_gb_per_s_in_host(Collective collective) const {
  const Platform& platform = scenario().platform;
  const double ring = peer_gb_per_s_ * platform.ring_share;
  switch (collective) {
    case Collective::all_reduce:
      return ranks_ > 4 ? std::max(ring, peer_gb_per_s_ * platform.nvls_share) : ring;
    case Collective::all_gather:
    case Collective::reduce_scatter:
      return 0.957 * ring;
    case Collective::alltoall:
      return 0.92 * ring;
    default:
      return ring;
  }
}

double CollectivePace::bus_gb_per_s_over_hosts(Collective collective) const {
  const int fewest = std::ranges::min_element(gpus_on_, {}, &std::pair<const int, int>::second)->second;
  const double one_nic = 0.94 * nic_gb_per_s_;
  if (collective == Collective::sendrecv) return one_nic;
  // A GPU's own NIC carries all of its shares but those for its own host. Rings use all NICs side by side.
  const double network = collective == Collective::alltoall ? one_nic * (ranks_ - 1) / (ranks_ - fewest)
                                                            : 0.93 * nic_gb_per_s_ * fewest;
  return ranks_ == std::ssize(gpus_on_) ? network : std::min(network, 0.95 * peer_gb_per_s_);
}

}  // namespace shakedown::sim
