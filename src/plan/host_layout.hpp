#pragma once

#include <vector>

#include "model/discovery.hpp"

namespace shakedown::plan {

// One host from the reports of its ranks: GPUs joined by UUID and PCI address, each with an owner, cores
// and a NIC. Appends the host's ranks to `ranks`.
Host lay_out_host(const std::vector<const RankReport*>& reports, std::vector<Rank>& ranks);

}  // namespace shakedown::plan
