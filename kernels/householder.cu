#include "kernels/full_grid.cuh"
#include "kernels/householder.hpp"

namespace shakedown::kernels {
namespace {

__global__ void unpack_qr_kernel(double* packed, std::size_t m, std::size_t n, double* r) {
  const std::size_t row = thread_item() % n;
  const std::size_t column = thread_item() / n;
  if (column >= n) return;
  double& element = packed[column * m + row];
  r[column * n + row] = row <= column ? element : 0;
  if (row <= column) element = row == column ? 1 : 0;
}

__global__ void reciprocal_diagonal_kernel(double* matrix, std::size_t n, const double* values) {
  const std::size_t index = thread_item();
  if (index < n) matrix[index * (n + 1)] = 1 / values[index];
}

__global__ void add_block_and_identity_kernel(double* matrix, std::size_t m, const double* block,
                                              std::size_t n) {
  const std::size_t index = thread_item();
  if (index < n * n) {
    matrix[index / n * m + index % n] += block[index];
  } else if (const std::size_t diagonal = n + index - n * n; diagonal < m) {
    matrix[diagonal * (m + 1)] += 1;
  }
}

}  // namespace

cudaError_t unpack_qr(double* packed, std::size_t m, std::size_t n, double* r, cudaStream_t stream) {
  return launch_full_grid(unpack_qr_kernel, n * n, stream, packed, m, n, r);
}

cudaError_t set_diagonal_to_reciprocals(double* matrix, std::size_t n, const double* values,
                                        cudaStream_t stream) {
  return launch_full_grid(reciprocal_diagonal_kernel, n, stream, matrix, n, values);
}

cudaError_t add_block_and_identity(double* matrix, std::size_t m, const double* block, std::size_t n,
                                   cudaStream_t stream) {
  return launch_full_grid(add_block_and_identity_kernel, n * n + m - n, stream, matrix, m, block, n);
}

}  // namespace shakedown::kernels
