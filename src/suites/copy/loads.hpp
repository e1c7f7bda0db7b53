#pragma once

#include <string>
#include <vector>

#include "suites/copy/copy.hpp"

namespace shakedown::suites::copy {

// The switch uplinks, links between sockets and memory controllers that a route's data crosses. Where the
// host does not show its wiring, this has everything that the data might cross.
std::vector<std::string> loads_of(const Route& route, const Host& host);

}  // namespace shakedown::suites::copy
