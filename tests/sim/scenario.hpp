#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tests/sim/platforms.hpp"

namespace shakedown::sim {

struct Fault {
  std::string host;
  std::string part;
  std::string fault;
  double value = 0;
  std::string during;  // "collectives" or "peer_copies" limits a crash, hang or corruption to those.
};

// The file that SHAKEDOWN_SCENARIO names. docs/simulator.md describes it.
struct Scenario {
  Platform platform;
  int hosts = 1;
  int gpus = 8;
  double noise = 0;
  std::uint64_t seed = 1;
  std::vector<std::string> names;
  std::map<std::string, std::string> topologies;  // hwloc XML by host; "*" for the others.
  std::vector<Fault> faults;

  std::string name_of(int host) const;
  // The planted fault of this kind on a part ("gpu3") of a host, if any. Hosts count from 0.
  const Fault* find(int host, const std::string& part, std::string_view fault) const;
  double value(int host, const std::string& part, std::string_view fault, double otherwise) const;
};

// Read once. Throws UsageError.
const Scenario& scenario();

// The host that this process is on. Workers inherit it from their rank.
int this_host();
void set_this_host(int host);
// Empty in a rank.
std::string worker_name();

// 1 plus a normal deviate of the scenario's noise.
double noise_factor();

}  // namespace shakedown::sim
