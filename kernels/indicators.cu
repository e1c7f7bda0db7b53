#include "kernels/indicators.hpp"

namespace shakedown::kernels {
namespace {

// A warp for each of a multiprocessor's schedulers: the passes that walk along time have few threads.
constexpr unsigned block_threads = 128;

template <typename Pass>
__global__ void __launch_bounds__(block_threads)
    each_kernel(std::size_t count, const __grid_constant__ Pass pass) {
  const std::size_t thread = std::size_t{blockIdx.x} * block_threads + threadIdx.x;
  if (thread < count) pass(thread);
}

// A block for each variant and a thread for each segment.
template <typename Pass>
__global__ void __launch_bounds__(indicators::most_segments)
    repair_kernel(const __grid_constant__ Pass pass) {
  for (unsigned round = 0; round < blockDim.x; ++round) {
    if (__syncthreads_or(pass.inspect(blockIdx.x, threadIdx.x)) == 0) return;
    pass.mend(blockIdx.x, threadIdx.x, round);
    __syncthreads();
  }
}

struct StreamExecutor {
  cudaStream_t stream;

  template <typename Pass>
  void each(std::size_t count, const Pass& pass) {
    const auto blocks = static_cast<unsigned>((count + block_threads - 1) / block_threads);
    each_kernel<<<blocks, block_threads, 0, stream>>>(count, pass);
  }
  template <typename Pass>
  void repair(std::size_t variants, std::size_t segments, const Pass& pass) {
    repair_kernel<<<static_cast<unsigned>(variants), static_cast<unsigned>(segments), 0, stream>>>(pass);
  }
};

}  // namespace

cudaError_t compute_indicators(const indicators::Job& job, cudaStream_t stream) {
  StreamExecutor executor{stream};
  indicators::run_passes(executor, job);
  return cudaGetLastError();
}

}  // namespace shakedown::kernels
