#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/inventory.hpp"

namespace shakedown {

// The adapter's active ports that NCCL_IB_HCA, among a rank's `settings`, lets NCCL use. Port 1 stands in
// where none is known to be active.
std::vector<int> ports_allowed_to_nccl(const Nic& nic, const std::map<std::string, std::string>& settings);
bool is_barred_from_nccl(const Nic& nic, const std::map<std::string, std::string>& settings);

// The NCCL_IB_HCA that holds NCCL to this GPU's adapters, within what `settings` allow: "=mlx5_3:1". Empty
// where that variable has no say, as on EFA.
std::string nccl_list_of_adapters(const Host& host, const Gpu& gpu,
                                  const std::map<std::string, std::string>& settings);

}  // namespace shakedown
