#include "kernels/chase.hpp"

namespace shakedown::kernels {
namespace {

__global__ void chase_kernel(const ChainSlot* chain, std::uint64_t slots, std::uint64_t hops,
                             std::uint64_t* sum) {
  std::uint64_t slot = 0;
  std::uint64_t visited = 0;
  for (std::uint64_t hop = 0; hop < hops; ++hop) {
    // The mask keeps a corrupted link inside the buffer; the sum then shows it.
    slot = __ldcv(&chain[slot & (slots - 1)].next);
    visited += slot;
  }
  *sum = visited;
}

}  // namespace

cudaError_t chase(const ChainSlot* chain, std::uint64_t slots, std::uint64_t hops, std::uint64_t* sum,
                  cudaStream_t stream) {
  chase_kernel<<<1, 1, 0, stream>>>(chain, slots, hops, sum);
  return cudaGetLastError();
}

}  // namespace shakedown::kernels
