#pragma once

#include <string>
#include <vector>

#include "judge/cases.hpp"
#include "model/localize.hpp"

namespace shakedown::judge {

std::vector<std::size_t> hosts_of(const std::vector<Component>& components);

// "gpu0, gpu1 and 4 more" inside one host; between hosts, with their names.
std::string list_components(const Inventory& inventory, const std::vector<Component>& components);
// "(a, b) and (c, d)"
std::string list_groups(const Inventory& inventory, const Blame& blame);

// "leaf2_1", or for several that the evidence cannot tell apart, "leaf1_0 or leaf2_0".
FabricComponent name_switches(const Inventory& inventory, const std::vector<Component>& switches);

// Says where a case lies: in a part, in a host, between two hosts, or in a component of the fabric. Hosts
// that the blame does not clear are left in doubt.
void place(const Inventory& inventory, const Blame& blame, Case& found);

}  // namespace shakedown::judge
