#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

namespace shakedown::kernels {

struct Transfer {
  void* to;
  const void* from;
  std::size_t bytes;
};

struct CopyShape {
  // 0 gives every 16 bytes a thread. Few blocks read host memory more nearly in order, which some hosts
  // prefer.
  unsigned most_blocks = 0;
  // How many times each thread copies its bytes. Every pass crosses the link.
  unsigned passes = 1;
};

// Copies by the SMs, at any size and alignment. The transfers advance together, block by block: separate
// kernels that each fill the GPU would run one after the other.
cudaError_t copy(const Transfer* transfers, std::size_t count, cudaStream_t stream, CopyShape shape = {});

}  // namespace shakedown::kernels
