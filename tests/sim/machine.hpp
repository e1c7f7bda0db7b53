#pragma once

#include <atomic>
#include <string>
#include <vector>

#include "model/inventory.hpp"
#include "model/readings.hpp"
#include "tests/sim/board.hpp"
#include "tests/sim/scenario.hpp"

namespace shakedown::sim {

// A GPU or NIC of a simulated host, with the scenario's faults applied.
struct Part {
  int host;
  std::string name;  // "gpu3"

  bool has(std::string_view fault) const { return scenario().find(host, name, fault) != nullptr; }
  double value(std::string_view fault, double otherwise) const {
    return scenario().value(host, name, fault, otherwise);
  }

  // Whether it has the fault, and the fault is not limited to other work than `during`.
  bool suffers(std::string_view fault, std::string_view during) const;
  // Its lasting difference from like parts in one respect, such as "hbm": a factor near 1.
  double offset(std::string_view respect) const { return lasting_offset(host, name, respect); }

  const Links& links() const;
  PcieLink built_link() const;   // Its own, when healthy.
  PcieLink link() const;         // Its own, under load.
  double pcie_gb_per_s() const;  // To host memory, with the links to itself.
  int c2c_links_up() const;
  int nvlinks_fitted() const;
  int nvlinks_up() const;
  double nvlink_gb_per_s() const;
  double hbm_gb_per_s() const;
  double port_gb_per_s() const;  // A NIC's rated speed.
  double nic_gb_per_s() const;   // What its port carries.
};

// One of a host's Board::links under load, and what it then carries one way.
PcieLink link_state(int host, std::size_t link);
double link_gb_per_s(int host, std::size_t link);

// This host as hwloc shows it, with every GPU among `unseen_gpus`.
const Host& machine();
Part gpu_at(int index);
Part nic_at(int index);
// Without a switch, bridges join GPUs 0 and 1, 2 and 3, and so on.
inline int bridge_partner(int gpu) { return gpu ^ 1; }
bool have_nvlink(int from, int to);
std::string uuid_of(int gpu);
std::string serial_of(int gpu);
std::string guid_of(int host, int nic);

// Where hwloc was asked to put this host memory; nothing if it was not asked.
std::optional<int> numa_of(const void* memory);

// This process's virtual time, in seconds.
double& virtual_time();
// Whether this process has given a GPU any work. An idle GPU slows its clocks and its link.
std::atomic<bool>& is_loaded();

}  // namespace shakedown::sim
