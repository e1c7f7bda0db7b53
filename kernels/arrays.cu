#include "kernels/arrays.hpp"
#include "kernels/full_grid.cuh"
#include "kernels/random_values.hpp"

namespace shakedown::kernels {
namespace {

__global__ void fill_doubles_kernel(double* out, std::size_t count, std::uint64_t seed) {
  const std::size_t index = thread_item();
  if (index < count) out[index] = random_double(seed, index);
}

__global__ void fill_phases_kernel(double2* out, std::size_t count, std::uint64_t seed) {
  const std::size_t index = thread_item();
  if (index >= count) return;
  double2 phase;
  sincospi(2 * random_double(seed, index), &phase.y, &phase.x);
  out[index] = phase;
}

__global__ void fill_int8s_kernel(std::int8_t* out, std::size_t count, std::uint64_t seed) {
  const std::size_t index = thread_item();
  if (index < count) out[index] = random_int8(seed, index);
}

__device__ double sin2_plus_cos2_of(double x) {
  double sine;
  double cosine;
  sincos(x, &sine, &cosine);
  return sine * sine + cosine * cosine;
}

// Each thread has two loads in flight, since the arithmetic between its load and its store is long.
__global__ void sin2_plus_cos2_kernel(const double* __restrict__ in, double* __restrict__ out,
                                      std::size_t count) {
  const std::size_t first = std::size_t{blockIdx.x} * (2 * full_grid_block) + threadIdx.x;
  const std::size_t second = first + full_grid_block;
  if (second < count / 2) {
    const double2 one = reinterpret_cast<const double2*>(in)[first];
    const double2 other = reinterpret_cast<const double2*>(in)[second];
    reinterpret_cast<double2*>(out)[first] = {sin2_plus_cos2_of(one.x), sin2_plus_cos2_of(one.y)};
    reinterpret_cast<double2*>(out)[second] = {sin2_plus_cos2_of(other.x), sin2_plus_cos2_of(other.y)};
    return;
  }
#pragma unroll 1
  for (int element = 0; element < 4; ++element) {
    const std::size_t index = 2 * (element < 2 ? first : second) + element % 2;
    if (index < count) out[index] = sin2_plus_cos2_of(in[index]);
  }
}

__global__ void add_vectors_kernel(const float* __restrict__ left, const float* __restrict__ right,
                                   float* __restrict__ out, std::size_t count) {
  const std::size_t quad = thread_item();
  if (quad < count / 4) {
    const float4 a = reinterpret_cast<const float4*>(left)[quad];
    const float4 b = reinterpret_cast<const float4*>(right)[quad];
    reinterpret_cast<float4*>(out)[quad] = {a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w};
    return;
  }
  for (std::size_t index = 4 * quad; index < count; ++index) out[index] = left[index] + right[index];
}

template <typename Item>
__global__ void every_third_row_kernel(const Item* __restrict__ in, Item* __restrict__ out, std::size_t count,
                                       std::size_t row_items) {
  const std::size_t index = thread_item();
  if (index < count) out[index] = in[index + index / row_items * 2 * row_items];
}

template <typename Item>
cudaError_t every_third_row_as(const double* in, double* out, std::size_t rows, std::size_t columns,
                               cudaStream_t stream) {
  const std::size_t row_items = columns * sizeof(double) / sizeof(Item);
  const std::size_t count = (rows + 2) / 3 * row_items;
  return launch_full_grid(every_third_row_kernel<Item>, count, stream, reinterpret_cast<const Item*>(in),
                          reinterpret_cast<Item*>(out), count, row_items);
}

}  // namespace

cudaError_t fill_doubles(double* out, std::size_t count, std::uint64_t seed, cudaStream_t stream) {
  return launch_full_grid(fill_doubles_kernel, count, stream, out, count, seed);
}

cudaError_t fill_phases(double* out, std::size_t count, std::uint64_t seed, cudaStream_t stream) {
  return launch_full_grid(fill_phases_kernel, count, stream, reinterpret_cast<double2*>(out), count, seed);
}

cudaError_t fill_int8s(std::int8_t* out, std::size_t count, std::uint64_t seed, cudaStream_t stream) {
  return launch_full_grid(fill_int8s_kernel, count, stream, out, count, seed);
}

cudaError_t sin2_plus_cos2(const double* in, double* out, std::size_t count, cudaStream_t stream) {
  constexpr std::size_t per_block = 4 * full_grid_block;
  const std::size_t threads = (count + per_block - 1) / per_block * full_grid_block;
  return launch_full_grid(sin2_plus_cos2_kernel, threads, stream, in, out, count);
}

cudaError_t add_vectors(const float* left, const float* right, float* out, std::size_t count,
                        cudaStream_t stream) {
  return launch_full_grid(add_vectors_kernel, (count + 3) / 4, stream, left, right, out, count);
}

cudaError_t copy_every_third_row(const double* in, double* out, std::size_t rows, std::size_t columns,
                                 cudaStream_t stream) {
  return columns % 2 == 0 ? every_third_row_as<double2>(in, out, rows, columns, stream)
                          : every_third_row_as<double>(in, out, rows, columns, stream);
}

}  // namespace shakedown::kernels
