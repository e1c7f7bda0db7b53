#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace shakedown::kernels {

// Lives in mapped host memory.
struct Gate {
  volatile int open;
  volatile int timed_out;
};

// Holds the stream until the host opens the gate, or at most `timeout_ns`.
cudaError_t wait_for_gate(Gate* gate, std::uint64_t timeout_ns, cudaStream_t stream);

}  // namespace shakedown::kernels
