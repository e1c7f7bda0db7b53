#pragma once

#include <cstddef>

#include "model/suite.hpp"

namespace shakedown::suites {

Suite gemm_suite();

inline constexpr std::size_t default_gemm_side = 8192;

// What a checked product needs at most: four fp64 matrices.
constexpr Bytes gemm_bytes(std::size_t n) { return 4 * sizeof(double) * n * n; }

// The default, or less so that the product fits in `room`. Always a multiple of 16.
std::size_t gemm_side_within(Bytes room);
// The same for --size.
std::size_t gemm_side(const Options& options);

constexpr double gemm_flops(std::size_t n) {
  const auto side = static_cast<double>(n);
  return 2 * side * side * side;
}

}  // namespace shakedown::suites
