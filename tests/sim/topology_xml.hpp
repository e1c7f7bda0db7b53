#pragma once

#include <string>

namespace shakedown::sim {

// A host's topology for hwloc, as it was built: the scenario's file, or else the platform's own.
std::string built_topology(int host);
// The same as the host now sees it, without the NICs or drivers that faults took away.
std::string seen_topology(int host);

}  // namespace shakedown::sim
