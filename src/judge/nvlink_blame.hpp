#pragma once

#include "judge/cases.hpp"
#include "judge/evidence.hpp"

namespace shakedown::judge {

// The checks blame GPUs one by one. In an NVLink domain, trouble that all of a tray's GPUs share is the
// tray's, and trouble that its trays share is the switches'. This joins such cases, and tells where in its
// rack each failed tray is.
void blame_trays_and_switches(const Evidence& evidence, Cases& cases);

}  // namespace shakedown::judge
