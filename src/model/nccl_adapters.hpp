#pragma once

#include <map>
#include <string>

#include "model/inventory.hpp"

namespace shakedown {

// Whether NCCL_IB_HCA, among a rank's `settings`, keeps NCCL off this RDMA adapter's first port.
bool is_barred_from_nccl(const Nic& nic, const std::map<std::string, std::string>& settings);

}  // namespace shakedown
