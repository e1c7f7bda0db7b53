#include "tests/sim/collective_pace.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/sim/nccl_choices.hpp"
#include "tests/sim/network.hpp"
#include "tests/sim/network_users.hpp"
#include "tests/sim/rack.hpp"

namespace shakedown::sim {
namespace {

constexpr double unlimited = std::numeric_limits<double>::max();
// What NCCL gets out of the wire.
constexpr double exchange_efficiency = 0.94;
constexpr double ring_efficiency = 0.93;

}  // namespace

CollectivePace::CollectivePace(std::vector<Member> members) : members_{std::move(members)} {
  for (const Member& member : members_) gpus_on_[member.host].push_back(member.gpu);
  // One GPU that has not joined the fabric sends the whole job over the NICs.
  const auto first_gpu = [&](int host) { return Part{host, gpu_part(gpus_on_.at(host).front())}; };
  tries_nvlink_ = spans_hosts() && allows_nvlink_between_hosts() &&
                  std::ranges::all_of(members_, [](const Member& member) {
                    return has_joined_a_domain({member.host, gpu_part(member.gpu)});
                  });
  for (const auto& [host, gpus] : gpus_on_) {
    over_nvlink_[host] = gpus.size();
    if (!tries_nvlink_) continue;
    for (const auto& [other, theirs] : gpus_on_) {
      if (other != host && share_a_domain(first_gpu(host), first_gpu(other)))
        over_nvlink_[host] += theirs.size();
    }
  }
  shares_exits_ = uses_nics() && std::ranges::any_of(
                                     gpus_on_, [](const auto& host) { return has_shared_exits(host.first); });
  varies_ = shares_exits_ ||
            std::ranges::any_of(scenario().faults, [](const Fault& fault) { return fault.after_s > 0; });
}

double CollectivePace::seconds(Collective collective, double size) {
  constexpr double start_up_in_host_s = 25e-6;
  const double start_up_s = start_up_in_host_s * (spans_hosts() ? 2 + std::log2(gpus_on_.size()) : 1);
  // One element is a vote or a barrier. Those lie between batches, so the links are looked at anew then.
  if (size <= sizeof(float)) {
    if (varies_) bus_gb_per_s_.clear();
    return start_up_s;
  }
  double& bus = bus_gb_per_s_[collective];
  if (bus == 0) bus = uses_nics() ? bus_gb_per_s_over_hosts(collective) : bus_gb_per_s_in_host(collective);
  return start_up_s +
         size * std::max(bus_factor(collective, static_cast<int>(members_.size())), 0.1) / (bus * 1e9);
}

double CollectivePace::peer_gb_per_s() const {
  double slowest = unlimited;
  for (const Member& member : members_) {
    if (spans_hosts() && gpus_over_nvlink(member) == 1) continue;
    const Part gpu{member.host, gpu_part(member.gpu)};
    slowest =
        std::min(slowest, scenario().platform.has_nvswitch ? gpu.nvlink_gb_per_s() : gpu.pcie_gb_per_s());
  }
  return slowest;
}

double CollectivePace::bus_gb_per_s_in_host(Collective collective) const {
  const Platform& platform = scenario().platform;
  const double ring = peer_gb_per_s() * platform.ring_share;
  switch (collective) {
    case Collective::all_reduce:
      return members_.size() > 4 ? std::max(ring, peer_gb_per_s() * platform.nvls_share) : ring;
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
  double bus = 0.95 * peer_gb_per_s();
  if (collective == Collective::sendrecv)
    return std::min({bus, exchange_efficiency * sendrecv_wire_gb_per_s(), sendrecv_limit_gb_per_s()});
  const auto ranks = static_cast<double>(members_.size());
  for (const Member& member : members_) {
    const double wire =
        wire_gb_per_s(member, gpus_on_.at(member.host), hosts_reached(member.host, collective));
    const auto local = static_cast<double>(gpus_over_nvlink(member));
    // A GPU's own NIC carries all its shares but those that NVLink does. Rings use all NICs side by side.
    bus = std::min(bus, collective == Collective::alltoall
                            ? exchange_efficiency * wire * (ranks - 1) / (ranks - local)
                            : ring_efficiency * wire * local);
  }
  return bus;
}

// Each member sends to the next, so only those at the edge of a host use the network.
double CollectivePace::sendrecv_wire_gb_per_s() const {
  double slowest = unlimited;
  for (std::size_t rank = 0; rank < members_.size(); ++rank) {
    const Member& from = members_[rank];
    const Member& to = members_[(rank + 1) % members_.size()];
    if (from.host == to.host) continue;
    slowest = std::min(
        {slowest, wire_gb_per_s(from, {from.gpu}, {to.host}), wire_gb_per_s(to, {to.gpu}, {from.host})});
  }
  return slowest;
}

// `busy` are the GPUs of its host that use the network in this collective.
double CollectivePace::wire_gb_per_s(const Member& member, std::vector<int> busy,
                                     const std::vector<int>& peers) const {
  for (const int gpu : shares_exits_ ? network_users(member.host) : std::vector<int>{}) {
    if (std::ranges::count(gpus_on_.at(member.host), gpu) == 0) busy.push_back(gpu);
  }
  const Part nic = nic_of(member.host, member.gpu);
  double worst_path = unlimited;
  for (const int peer : peers) worst_path = std::min(worst_path, path_factor(nic, peer));
  return exit_gb_per_s(member.host, member.gpu, busy) * worst_path * share_left_by_transport();
}

// A ring takes the hosts in order.
std::vector<int> CollectivePace::hosts_reached(int host, Collective collective) const {
  std::vector<int> others;
  others.reserve(gpus_on_.size());
  for (const auto& [other, gpus] : gpus_on_) others.push_back(other);
  std::ranges::rotate(others, std::ranges::find(others, host));
  others.erase(others.begin());
  return collective == Collective::alltoall ? others : std::vector{others.front(), others.back()};
}

}  // namespace shakedown::sim
