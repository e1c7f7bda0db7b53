#pragma once

#include "model/inventory.hpp"

namespace shakedown {

// The key in Host::versions that only a virtual machine has. Its value is the maker's name, and hosts are not
// compared by it.
inline constexpr const char* hypervisor_key = "hypervisor";

inline bool is_virtual_machine(const Host& host) { return host.versions.contains(hypervisor_key); }

}  // namespace shakedown
