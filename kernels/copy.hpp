#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

namespace shakedown::kernels {

struct Transfer {
  void* to;
  const void* from;
  std::size_t bytes;
};

// Copies by the SMs, at any size and alignment. The transfers advance together, block by block: separate
// kernels that each fill the GPU would run one after the other.
cudaError_t copy(const Transfer* transfers, std::size_t count, cudaStream_t stream);

}  // namespace shakedown::kernels
