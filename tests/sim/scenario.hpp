#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tests/sim/fat_tree.hpp"
#include "tests/sim/platforms.hpp"

namespace shakedown::sim {

struct Fault {
  std::string host;
  std::string part;
  std::string fault;
  double value = 0;
  std::string during;       // "collectives" or "peer_copies" limits a crash, hang or corruption to those.
  std::string peer;         // The other host of a path.
  double after_s = 0;       // How long after the launch it begins.
  std::string switch_name;  // In place of a host and a part.
};

// The file that SHAKEDOWN_SCENARIO names. docs/simulator.md describes it.
struct Scenario {
  Platform platform;
  int hosts = 1;
  int gpus = 8;
  int gpus_per_switch = 1;
  int hosts_per_rack = 0;  // That share an NVLink domain; 0 on a platform without one.
  FatTree fabric;          // Without its faults. It has no hosts for each leaf if all pairs are alike.
  double noise = 0;
  double spread = 0;
  std::uint64_t seed = 1;
  std::vector<std::string> names;
  std::map<std::string, std::string> topologies;  // hwloc XML by host; "*" for the others.
  std::vector<Fault> faults;

  std::string name_of(int host) const;
  // The fault of this kind on a part ("gpu3") of a host, if one has begun. Hosts count from 0.
  const Fault* find(int host, const std::string& part, std::string_view fault) const;
  double value(int host, const std::string& part, std::string_view fault, double otherwise) const;
  // What is left of the speed between a host's NIC and another host.
  double path_fraction(int host, const std::string& nic, int peer) const;
  // With the faults that have begun.
  FatTree fabric_now() const;
  // Whether any part has, or will have, this fault.
  bool plants(std::string_view fault) const;
};

// Read once. Throws UsageError.
const Scenario& scenario();

// The host that this process is on. Workers inherit it from their rank.
int this_host();
void set_this_host(int host);
std::optional<int> host_named_as_this_machine();
// Starts the clock of faults that begin mid-run. Workers inherit it too.
void note_launch();
// Empty in a rank.
std::string worker_name();

// 1 plus a normal deviate of the scenario's noise.
double noise_factor();
// 1 plus a normal deviate of the scenario's spread, which is the same in every process and every run.
double lasting_offset(int host, std::string_view part, std::string_view respect);

}  // namespace shakedown::sim
