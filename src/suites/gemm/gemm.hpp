#pragma once

#include <cstddef>

#include "model/suite.hpp"

namespace shakedown::suites {

Suite gemm_suite();

inline constexpr std::size_t default_gemm_side = 8192;

// The default, or less so that four fp64 matrices fit in --size. Always a multiple of 16.
std::size_t gemm_side(const Options& options);

constexpr double gemm_flops(std::size_t n) {
  const auto side = static_cast<double>(n);
  return 2 * side * side * side;
}

}  // namespace shakedown::suites
