#pragma once

namespace shakedown::sim {

// The driver's side of the faults `xid` and `sxid`. Call whenever a GPU is given work.
void raise_planted_xids(int gpu);
// Whether Xid 79 has been raised on it.
bool has_fallen_off_the_bus(int gpu);

}  // namespace shakedown::sim
