#pragma once

#include <cuda_runtime_api.h>

#include <cstdint>

namespace shakedown::kernels {

// A link in a chain. The padding keeps each on a cache line of its own.
struct alignas(256) ChainSlot {
  std::uint64_t next;
};

// One thread follows `hops` links from slot 0, past every cache, and stores the sum of the slots it visits.
// `slots` is a power of two.
cudaError_t chase(const ChainSlot* chain, std::uint64_t slots, std::uint64_t hops, std::uint64_t* sum,
                  cudaStream_t stream);

}  // namespace shakedown::kernels
