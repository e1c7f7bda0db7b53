#include "kernels/gate.hpp"

namespace shakedown::kernels {
namespace {

__device__ std::uint64_t now_ns() {
  std::uint64_t time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

__global__ void gate_kernel(Gate* gate, std::uint64_t timeout_ns) {
  const std::uint64_t start = now_ns();
  while (gate->open == 0) {
    if (now_ns() - start > timeout_ns) {
      gate->timed_out = 1;
      return;
    }
  }
}

}  // namespace

cudaError_t wait_for_gate(Gate* gate, std::uint64_t timeout_ns, cudaStream_t stream) {
  gate_kernel<<<1, 1, 0, stream>>>(gate, timeout_ns);
  return cudaGetLastError();
}

}  // namespace shakedown::kernels
