#pragma once

#include <set>
#include <vector>

#include "judge/cases.hpp"
#include "judge/standards.hpp"

namespace shakedown::judge {

// NCCL's slow results that are no evidence against any part: raw RDMA was fast on the same NICs, or NCCL used
// sockets and not the NICs at all.
struct SoftwareFaults {
  std::set<std::size_t> tasks;
  std::set<std::size_t> on_working_nics;  // Those of the rails whose NICs raw RDMA cleared at both ends.
  std::set<std::size_t> hosts;            // Where NCCL is slow.
};

// A host that has a `known` fault on the way to its NICs has no software fault.
SoftwareFaults find_software_faults(const Run& run, const Standards& standards, const Cases& known);

// One finding for them all, which fails no host. It only warns, unless a collective or the order's floor
// fails.
Case case_for(const Run& run, const Standards& standards, const SoftwareFaults& faults);

}  // namespace shakedown::judge
