#pragma once

#include <optional>

#include "tests/sim/machine.hpp"

// How fast, and how well, an RDMA write gets from one memory to another.
namespace shakedown::sim {

struct RdmaEnd {
  int host = 0;
  int nic = 0;
  int gpu = -1;  // Whose memory it is; -1 for the host's.

  Part adapter() const { return {host, nic_part(nic)}; }
  bool is_on_nic_of(const RdmaEnd& other) const { return host == other.host && nic == other.nic; }
};

struct RdmaPace {
  double gb_per_s = 0;
  double round_trip_s = 0;
  bool corrupts = false;
};

// Nothing if no packet arrives.
std::optional<RdmaPace> pace_between(const RdmaEnd& from, const RdmaEnd& to);

}  // namespace shakedown::sim
