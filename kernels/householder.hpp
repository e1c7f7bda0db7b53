#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>

// The small steps between the library calls of svd.cpp. Matrices are column-major, and m >= n.
namespace shakedown::kernels {

// Moves R out of LAPACK's packed m x n QR into the n x n `r`, leaving the reflectors with their ones and
// zeros.
cudaError_t unpack_qr(double* packed, std::size_t m, std::size_t n, double* r, cudaStream_t stream);

// Sets the diagonal of an n x n matrix to the reciprocals of `values`.
cudaError_t set_diagonal_to_reciprocals(double* matrix, std::size_t n, const double* values,
                                        cudaStream_t stream);

// Adds to an m x m matrix the identity whose first n x n block is replaced by `block`.
cudaError_t add_block_and_identity(double* matrix, std::size_t m, const double* block, std::size_t n,
                                   cudaStream_t stream);

}  // namespace shakedown::kernels
