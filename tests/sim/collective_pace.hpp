#pragma once

#include <map>
#include <vector>

#include "model/collectives.hpp"

namespace shakedown::sim {

// Where a member of a communicator is, and how fast its links are.
struct Member {
  int host;
  int gpu;
  double peer_gb_per_s;  // A copy to another GPU of its host.
  double nic_gb_per_s;   // Its share of the way out of its host.
  bool loses_network;
};

// How long NCCL takes among these members.
class CollectivePace {
 public:
  explicit CollectivePace(const std::vector<Member>& members);

  bool spans_hosts() const { return gpus_on_.size() > 1; }
  int gpus_on(int host) const { return gpus_on_.at(host); }
  // `size` is in bytes, as nccl-tests counts it.
  double seconds(Collective collective, double size) const;

 private:
  double bus_gb_per_s_in_host(Collective collective) const;
  double bus_gb_per_s_over_hosts(Collective collective) const;

  int ranks_;
  std::map<int, int> gpus_on_;
  // The slowest member's, since all wait for it.
  double peer_gb_per_s_;
  double nic_gb_per_s_;
};

}  // namespace shakedown::sim
