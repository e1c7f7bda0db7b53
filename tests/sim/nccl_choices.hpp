#pragma once

#include "core/units.hpp"
#include "tests/sim/collective_pace.hpp"

// What NCCL makes of its variables, and what it logs about that. Like the real one, the fake reads them once
// in a process.
namespace shakedown::sim {

// The share of the wire that is left without GPUDirect, or over sockets.
double share_left_by_transport();
bool allows_nvlink_between_hosts();
// The most that a send to one peer on another host can carry, on the channels that it is given.
double sendrecv_limit_gb_per_s();

void log_connections(const CollectivePace& pace, int rank);
void log_algorithm(const CollectivePace& pace, int rank, Collective collective, Bytes size);

}  // namespace shakedown::sim
