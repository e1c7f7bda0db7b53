#pragma once

#include <map>
#include <vector>

#include "model/collectives.hpp"

namespace shakedown::sim {

// Where a member of a communicator is.
struct Member {
  int host;
  int gpu;
};

// How long NCCL takes among these members. All wait for the slowest link that the collective uses.
class CollectivePace {
 public:
  explicit CollectivePace(std::vector<Member> members);

  const std::vector<Member>& members() const { return members_; }
  bool spans_hosts() const { return gpus_on_.size() > 1; }
  // Whether NCCL looks for NVLink between these hosts, and whether it then needs no NIC.
  bool tries_nvlink_between_hosts() const { return tries_nvlink_; }
  bool uses_nics() const { return spans_hosts() && gpus_over_nvlink(members_.front()) < members_.size(); }
  std::size_t gpus_on(int host) const { return gpus_on_.at(host).size(); }
  // Whether tasks that run beside this one can slow it.
  bool shares_exits() const { return shares_exits_; }
  // `size` is in bytes, as nccl-tests counts it.
  double seconds(Collective collective, double size);

 private:
  std::size_t gpus_over_nvlink(const Member& member) const { return over_nvlink_.at(member.host); }
  double peer_gb_per_s() const;
  double bus_gb_per_s_in_host(Collective collective) const;
  double bus_gb_per_s_over_hosts(Collective collective) const;
  double sendrecv_wire_gb_per_s() const;
  double wire_gb_per_s(const Member& member, std::vector<int> busy, const std::vector<int>& peers) const;
  std::vector<int> hosts_reached(int host, Collective collective) const;

  std::vector<Member> members_;  // By rank.
  std::map<int, std::vector<int>> gpus_on_;
  std::map<int, std::size_t> over_nvlink_;  // By host: how many members its GPUs reach without a NIC.
  bool tries_nvlink_ = false;
  bool shares_exits_ = false;
  bool varies_ = false;
  std::map<Collective, double> bus_gb_per_s_;
};

}  // namespace shakedown::sim
