#include <algorithm>

#include "kernels/arrays.hpp"

namespace shakedown::kernels {
namespace {

constexpr unsigned block_threads = 512;
constexpr unsigned warp_threads = 32;
constexpr unsigned loads_in_flight = 4;
// In pairs of doubles.
constexpr std::size_t tile = block_threads * loads_in_flight;

struct Sum {
  using Partial = double;
  double total = 0;

  __device__ explicit Sum(double /*pivot*/) {}
  __device__ void add(double value) { total += value; }
  __device__ Partial partial(double /*origin*/) const { return total; }
  __device__ static double result(Partial all) { return all; }
};

struct Deviation {
  using Partial = Moments;
  double pivot;
  double total = 0;
  double squares = 0;
  unsigned count = 0;

  __device__ explicit Deviation(double first) : pivot{first} {}
  __device__ void add(double value) {
    const double distance = value - pivot;
    total += distance;
    squares += distance * distance;
    ++count;
  }
  // Means are kept relative to one element, or a large one would lose its low digits.
  __device__ Partial partial(double origin) const {
    return Moments::around(pivot - origin, count, total, squares);
  }
  __device__ static double result(const Partial& all) { return sqrt(all.squares / all.count); }
};

__device__ double from_lane_above(double value, unsigned distance) {
  return __shfl_down_sync(~0U, value, distance);
}

__device__ Moments from_lane_above(const Moments& value, unsigned distance) {
  return {from_lane_above(value.count, distance), from_lane_above(value.mean, distance),
          from_lane_above(value.squares, distance)};
}

template <typename Partial>
__device__ Partial merge_lanes(Partial value, unsigned lanes) {
  for (unsigned distance = lanes / 2; distance > 0; distance /= 2)
    value = value + from_lane_above(value, distance);
  return value;
}

// Only thread 0 gets the total.
template <typename Partial>
__device__ Partial merge_block(Partial value) {
  constexpr unsigned warps = block_threads / warp_threads;
  __shared__ Partial of_warp[warps];
  value = merge_lanes(value, warp_threads);
  if (threadIdx.x % warp_threads == 0) of_warp[threadIdx.x / warp_threads] = value;
  __syncthreads();
  if (threadIdx.x >= warp_threads) return value;
  return merge_lanes(of_warp[threadIdx.x % warps], warps);
}

template <typename Reduction>
__global__ void __launch_bounds__(block_threads)
    reduce_kernel(const double* __restrict__ in, std::size_t count, double* out, ReductionScratch* scratch) {
  using Partial = typename Reduction::Partial;
  const auto* pairs = reinterpret_cast<const double2*>(in);
  const std::size_t pair_count = count / 2;
  std::size_t at = blockIdx.x * tile + threadIdx.x;

  Reduction reduction{in[at < pair_count ? 2 * at : count - 1]};
  for (; at + (tile - block_threads) < pair_count; at += gridDim.x * tile) {
    double2 loaded[loads_in_flight];
#pragma unroll
    for (unsigned load = 0; load < loads_in_flight; ++load) loaded[load] = pairs[at + load * block_threads];
#pragma unroll
    for (const double2& pair : loaded) {
      reduction.add(pair.x);
      reduction.add(pair.y);
    }
  }
  for (; at < pair_count; at += block_threads) {
    reduction.add(pairs[at].x);
    reduction.add(pairs[at].y);
  }
  if (count % 2 == 1 && blockIdx.x == 0 && threadIdx.x == 0) reduction.add(in[count - 1]);

  // The last block to finish merges the others' results, in a fixed order.
  auto* partials = reinterpret_cast<Partial*>(scratch->partials);
  const Partial of_block = merge_block(reduction.partial(in[0]));
  bool is_last = false;
  if (threadIdx.x == 0) {
    partials[blockIdx.x] = of_block;
    __threadfence();
    is_last = atomicInc(&scratch->blocks_done, gridDim.x - 1) == gridDim.x - 1;  // Wraps to zero.
    __threadfence();
  }
  if (__syncthreads_or(is_last) == 0) return;
  Partial all{};
  for (unsigned block = threadIdx.x; block < gridDim.x; block += block_threads) all = all + partials[block];
  all = merge_block(all);
  if (threadIdx.x == 0) *out = Reduction::result(all);
}

template <typename Reduction>
cudaError_t reduce(const double* in, std::size_t count, double* out, ReductionScratch* scratch,
                   cudaStream_t stream) {
  // Two would hide the latency of memory; more even out the multiprocessors' finishing times.
  constexpr int blocks_per_multiprocessor = 6;
  int device = 0;
  int multiprocessors = 0;
  cudaError_t status = cudaGetDevice(&device);
  if (status == cudaSuccess)
    status = cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, device);
  if (status != cudaSuccess) return status;
  const auto blocks = static_cast<unsigned>(std::min<std::size_t>(
      {count / 2 / tile + 1, static_cast<std::size_t>(multiprocessors * blocks_per_multiprocessor),
       ReductionScratch::most_blocks}));
  reduce_kernel<Reduction><<<blocks, block_threads, 0, stream>>>(in, count, out, scratch);
  return cudaGetLastError();
}

}  // namespace

cudaError_t sum(const double* in, std::size_t count, double* out, ReductionScratch* scratch,
                cudaStream_t stream) {
  return reduce<Sum>(in, count, out, scratch, stream);
}

cudaError_t standard_deviation(const double* in, std::size_t count, double* out, ReductionScratch* scratch,
                               cudaStream_t stream) {
  return reduce<Deviation>(in, count, out, scratch, stream);
}

}  // namespace shakedown::kernels
