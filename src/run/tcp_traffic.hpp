#pragma once

#include "core/units.hpp"

namespace shakedown::run {

// What this process's open TCP connections have received so far. MPI has no call that names its transport,
// but whatever library it uses for TCP, the kernel counts the bytes.
Bytes bytes_received_by_tcp();

}  // namespace shakedown::run
