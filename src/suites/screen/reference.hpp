#pragma once

#include "kernels/screen_types.hpp"

namespace shakedown::screen {

// What every SM must give for exact work, by the host's arithmetic.
Digests digests_on_host(const Work& work);

}  // namespace shakedown::screen
