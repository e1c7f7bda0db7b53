#pragma once

namespace shakedown::platform {

// A descriptor of the kernel's log, from which reads never wait. Returns -1 and sets errno if it cannot be
// had. As with core/platform.hpp, the linker picks the real one or the simulator's.
int open_kernel_log();

}  // namespace shakedown::platform
