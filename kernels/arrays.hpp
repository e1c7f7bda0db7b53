#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "kernels/moments.hpp"

// Array operations at the speed of memory. Arrays are row-major and aligned to 16 bytes.
namespace shakedown::kernels {

// These set element i from random_values.hpp. A phase is the complex exp(2 pi i x) of a random double x.
cudaError_t fill_doubles(double* out, std::size_t count, std::uint64_t seed, cudaStream_t stream);
cudaError_t fill_phases(double* out, std::size_t count, std::uint64_t seed, cudaStream_t stream);
cudaError_t fill_int8s(std::int8_t* out, std::size_t count, std::uint64_t seed, cudaStream_t stream);

// GPU memory for one reduction at a time. Zero it before its first use.
struct ReductionScratch {
  static constexpr unsigned most_blocks = 2048;
  Moments partials[most_blocks];
  unsigned blocks_done;
};

// One pass, one launch, and the same bits each time. `count` must not be zero.
cudaError_t sum(const double* in, std::size_t count, double* out, ReductionScratch* scratch,
                cudaStream_t stream);
// Of the population. A large mean costs no accuracy.
cudaError_t standard_deviation(const double* in, std::size_t count, double* out, ReductionScratch* scratch,
                               cudaStream_t stream);

// sin(x)^2 + cos(x)^2
cudaError_t sin2_plus_cos2(const double* in, double* out, std::size_t count, cudaStream_t stream);
cudaError_t add_vectors(const float* left, const float* right, float* out, std::size_t count,
                        cudaStream_t stream);
// Rows 0, 3, 6...
cudaError_t copy_every_third_row(const double* in, double* out, std::size_t rows, std::size_t columns,
                                 cudaStream_t stream);
// The floor of the mean of each 3x3 neighbourhood; zero on the border.
cudaError_t smooth_3x3(const std::int8_t* in, std::int8_t* out, std::size_t rows, std::size_t columns,
                       cudaStream_t stream);

}  // namespace shakedown::kernels
