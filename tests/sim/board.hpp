#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "model/inventory.hpp"
#include "model/readings.hpp"

namespace shakedown::sim {

// PCIe links, as indexes into Board::links, from the root port down.
using Links = std::vector<std::size_t>;

// How a host is wired, read from its topology. It knows nothing of faults.
struct Board {
  struct Link {
    PcieLink built;
    std::string device;  // "gpu3", for the link of that part itself. Empty above a switch.
    std::vector<std::string> gpus_below;
  };

  Host host;  // As hwloc shows it, with every GPU among `unseen_gpus`.
  std::vector<Link> links;
  std::map<std::string, std::size_t> link_at;  // By the PCI address of either end.
  std::map<std::string, Links> links_above;    // By part. Where hwloc shows no NIC, each GPU is given one.
  std::vector<int> nic_of_gpu;
  std::map<int, std::vector<int>> extra_nics_of_gpu;  // On its own switch, and no other GPU's.
  int first_rdma_nic = 0;
};

const Board& board_of(int host);

// Those of `links` that are not among `others`: traffic between two devices turns at their lowest switch.
Links below_the_fork(const Links& links, const Links& others);

}  // namespace shakedown::sim
