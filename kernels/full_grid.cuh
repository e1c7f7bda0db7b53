#pragma once

#include <cuda_runtime.h>

#include <cstddef>

// Launches with one thread for each item, which streams memory faster than a grid-stride loop.
namespace shakedown::kernels {

inline constexpr unsigned full_grid_block = 256;

inline __device__ std::size_t thread_item() { return std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; }

template <typename... Parameters, typename... Arguments>
cudaError_t launch_full_grid(void (*kernel)(Parameters...), std::size_t items, cudaStream_t stream,
                             Arguments... arguments) {
  if (items == 0) return cudaSuccess;
  const auto blocks = static_cast<unsigned>((items + full_grid_block - 1) / full_grid_block);
  kernel<<<blocks, full_grid_block, 0, stream>>>(arguments...);
  return cudaGetLastError();
}

}  // namespace shakedown::kernels
