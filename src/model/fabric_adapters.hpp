#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "model/inventory.hpp"

namespace shakedown {

// A PCI address without its function. The ports of one card share it.
inline std::string_view card_of(std::string_view pci) { return pci.substr(0, pci.find('.')); }

// The adapters of the GPUs' fabric, in PCI order, as against those for the front end, storage or management.
// They are of the kind that has the most bandwidth in the host. One that is down, or has no driver, is still
// among them, so that it is checked. `settings` are NCCL's.
std::vector<const Nic*> fabric_adapters(const Host& host, const std::map<std::string, std::string>& settings);

// How many of them are up, under the settings of the host's first rank.
std::size_t count_fabric_ports(const Inventory& inventory, const Host& host);

}  // namespace shakedown
