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
  // How many times each thread copies its bytes. Every pass crosses the link. More than one takes a full
  // grid.
  unsigned passes = 1;
  // Asks Blackwell to spread the blocks so that they load all NVLinks evenly. It needs a build with CUDA 13.
  bool schedules_for_nvlink = false;
};

// Copies by the SMs, at any size and alignment. The transfers advance together, block by block: separate
// kernels that each fill the GPU would run one after the other.
cudaError_t copy(const Transfer* transfers, std::size_t count, cudaStream_t stream, CopyShape shape = {});

// Copies by the SMs' bulk (TMA) engines, from compute capability 9.0. Both ends must be aligned to 16 bytes,
// and the size may be odd. Of the shape, only the scheduling applies.
cudaError_t bulk_copy(const Transfer& transfer, cudaStream_t stream, CopyShape shape = {});

}  // namespace shakedown::kernels
