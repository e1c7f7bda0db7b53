#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/inventory.hpp"
#include "rdma/settings.hpp"

// Which adapters carry raw RDMA, and which adapter of another host each one meets.
namespace shakedown::suites::raw_rdma {

struct Adapter {
  const Nic* nic = nullptr;
  std::vector<const Gpu*> gpus;  // Those that use it.
  std::string link_layer;
  std::vector<int> ports;  // Those that are up, and that NCCL_IB_HCA allows.
  std::string left_out;    // Why it is not tested; empty if it is.
  bool is_down = false;
  // Beside the GPUs' fabric, as for storage. It need not reach its like on other hosts, and only warns.
  bool is_secondary = false;
  rdma::Variables variables;  // Of its host.
};

// A host's InfiniBand and RoCE adapters.
std::vector<Adapter> adapters_of(const Inventory& inventory, const Host& host);

// Pairs those of the same GPU, and else of the same slot or name. They are on one rail, so they surely reach
// each other.
std::vector<std::pair<const Adapter*, const Adapter*>> match_adapters(const std::vector<Adapter>& first,
                                                                      const std::vector<Adapter>& second);

}  // namespace shakedown::suites::raw_rdma
