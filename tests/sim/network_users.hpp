#pragma once

#include <vector>

// Which GPUs use the network at the same time as this worker. Each worker keeps a virtual clock of its own,
// so they tell each other through files. A use lasts from a task's first collective until it frees its
// buffers. The common start of a step lies within that, so its tasks always overlap, and two steps never do.
namespace shakedown::sim {

void begin_network_use(int gpu);
void end_network_use();
// Those of a host's GPUs whose use overlaps this worker's.
std::vector<int> network_users(int host);

}  // namespace shakedown::sim
