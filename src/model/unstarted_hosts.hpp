#pragma once

#include <algorithm>

#include "model/run.hpp"

namespace shakedown {

// Whether Shakedown never started on this host. Only its name is known, so nothing of it can be checked, and
// its note says all that there is to say.
inline bool was_never_started(const Run& run, std::size_t index) {
  const Host& host = run.inventory.hosts[index];
  return host.numa_nodes.empty() && host.ranks.empty() && host.gpus.empty() &&
         run.info.source != Source::imported && std::ranges::count(run.notes, index, &Finding::host) > 0;
}

}  // namespace shakedown
