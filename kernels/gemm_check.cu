#include "kernels/full_grid.cuh"
#include "kernels/gemm_check.hpp"
#include "kernels/stored_numbers.hpp"

namespace shakedown::kernels {
namespace {

// A block of side x side threads computes a tile x tile square of the product.
constexpr int side = 16;
constexpr int per_thread = 8;
constexpr int tile = side * per_thread;
constexpr int depth = 16;

__global__ void fill_factor_kernel(Precision precision, void* matrix, std::size_t count, std::uint64_t seed) {
  const std::size_t index = thread_item();
  if (index < count) store_number(precision, matrix, index, random_factor(precision, seed, index));
}

__device__ void report_wrong(WrongElements* wrong, std::size_t index) {
  atomicAdd(&wrong->count, 1ULL);
  atomicMax(&wrong->last, static_cast<unsigned long long>(index));
}

// Returns the error as a share of the tolerance, or 0 after reporting the element.
__device__ __noinline__ float compare_element(const Product& product, const ElementTolerance& tolerance,
                                              std::size_t index, double expected, WrongElements* wrong) {
  const auto actual = load_number<double>(traits_of(product.precision).output, product.c, index);
  const double share = fabs(actual - expected) / tolerance.around(expected);
  if (share <= 1) return static_cast<float>(share);
  report_wrong(wrong, index);
  return 0;
}

template <typename Real>
__global__ void __launch_bounds__(side* side)
    plain_product_kernel(Product product, ElementTolerance tolerance, WrongElements* wrong) {
  __shared__ Real left[depth][tile + 1];
  __shared__ Real right[depth][tile + 1];
  const std::size_t n = product.n;
  const std::size_t top = std::size_t{blockIdx.y} * tile;
  const std::size_t first_column = std::size_t{blockIdx.x} * tile;
  const auto factor = [&](const void* matrix, std::size_t row, std::size_t column, std::size_t index) {
    return row < n && column < n ? load_number<Real>(product.precision, matrix, index) : Real{0};
  };

  Real sums[per_thread][per_thread] = {};
  for (std::size_t start = 0; start < n; start += depth) {
    const std::size_t a_column = start + threadIdx.x;
    const std::size_t b_row = start + threadIdx.y;
#pragma unroll 4
    for (int part = 0; part < tile; part += side) {
      const std::size_t row = top + part + threadIdx.y;
      const std::size_t column = first_column + part + threadIdx.x;
      left[threadIdx.x][part + threadIdx.y] = factor(product.a, row, a_column, row * n + a_column);
      right[threadIdx.y][part + threadIdx.x] =
          factor(product.b, b_row, column, right_factor_index(product.precision, n, b_row, column));
    }
    __syncthreads();
#pragma unroll 2
    for (int k = 0; k < depth; ++k) {
#pragma unroll
      for (int i = 0; i < per_thread; ++i) {
#pragma unroll
        for (int j = 0; j < per_thread; ++j)
          sums[i][j] += left[k][i * side + threadIdx.y] * right[k][j * side + threadIdx.x];
      }
    }
    __syncthreads();
  }

  float worst = 0;
#pragma unroll
  for (int i = 0; i < per_thread; ++i) {
#pragma unroll
    for (int j = 0; j < per_thread; ++j) {
      const std::size_t row = top + i * side + threadIdx.y;
      const std::size_t column = first_column + j * side + threadIdx.x;
      if (row < n && column < n)
        worst = fmaxf(worst, compare_element(product, tolerance, row * n + column, sums[i][j], wrong));
    }
  }
  // Floats that are not negative sort as their bits do.
  atomicMax(reinterpret_cast<unsigned*>(&wrong->worst), __float_as_uint(worst));
}

__global__ void compare_elements_kernel(const unsigned char* actual, const unsigned char* expected,
                                        std::size_t bytes, std::size_t element_bytes, WrongElements* wrong) {
  const std::size_t begin = thread_item() * sizeof(uint4);
  if (begin + sizeof(uint4) <= bytes) {
    const uint4 one = *reinterpret_cast<const uint4*>(actual + begin);
    const uint4 other = *reinterpret_cast<const uint4*>(expected + begin);
    if (((one.x ^ other.x) | (one.y ^ other.y) | (one.z ^ other.z) | (one.w ^ other.w)) == 0) return;
  }
  for (std::size_t at = begin; at < begin + sizeof(uint4) && at < bytes; at += element_bytes) {
    bool differs = false;
    for (std::size_t byte = at; byte < at + element_bytes; ++byte) differs |= actual[byte] != expected[byte];
    if (differs) report_wrong(wrong, at / element_bytes);
  }
}

}  // namespace

cudaError_t fill_factor(Precision precision, void* matrix, std::size_t count, std::uint64_t seed,
                        cudaStream_t stream) {
  return launch_full_grid(fill_factor_kernel, count, stream, precision, matrix, count, seed);
}

cudaError_t compare_with_plain_product(const Product& product, ElementTolerance tolerance,
                                       WrongElements* wrong, cudaStream_t stream) {
  static_assert(depth == side, "each thread loads one column of the left tile and one row of the right");
  const auto tiles = static_cast<unsigned>((product.n + tile - 1) / tile);
  // Floats hold int8's sums exactly up to 2^24, which random factors miss by over 30 standard deviations.
  const auto kernel =
      product.precision == Precision::fp64 ? plain_product_kernel<double> : plain_product_kernel<float>;
  kernel<<<dim3{tiles, tiles}, dim3{side, side}, 0, stream>>>(product, tolerance, wrong);
  return cudaGetLastError();
}

cudaError_t compare_elements(const void* actual, const void* expected, std::size_t count,
                             std::size_t element_bytes, WrongElements* wrong, cudaStream_t stream) {
  const std::size_t bytes = count * element_bytes;
  return launch_full_grid(compare_elements_kernel, (bytes + sizeof(uint4) - 1) / sizeof(uint4), stream,
                          static_cast<const unsigned char*>(actual),
                          static_cast<const unsigned char*>(expected), bytes, element_bytes, wrong);
}

}  // namespace shakedown::kernels
