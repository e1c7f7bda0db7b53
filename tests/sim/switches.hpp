#pragma once

#include <string>

#include "tests/sim/machine.hpp"

// The scenario's leaves and spines. Without any, nothing between two NICs limits them.
namespace shakedown::sim {

// The share of a port's rate that gets from one NIC to another, with no other traffic.
double share_alone(const Part& from, const Part& to);

// Raw RDMA flows divide the links. Each worker keeps a virtual clock of its own, so they tell each other
// through files. A flow lasts from its first queue pair's connection to its last one's end. The common start
// of a step lies within that, so its flows always overlap, and two steps' never do.
void add_queue_pair(const Part& own, const Part& peer);
void remove_queue_pair();
// The share of a port's rate that this worker's flow gets beside the others.
double share_of_own_flow();

// For `shakedown-sim cabling`. Throws UsageError.
std::string cabling();

}  // namespace shakedown::sim
