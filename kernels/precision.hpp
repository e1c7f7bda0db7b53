#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "kernels/random_values.hpp"

namespace shakedown::kernels {

// The arithmetic of a matrix product. From fp32 to fp8 they accumulate in fp32. fp8 is E4M3 and gives bf16.
// int32 is only what int8 gives.
enum class Precision { fp64, fp32, tf32, fp16, bf16, fp8, int8, int32 };

inline constexpr std::array all_precisions{Precision::fp64, Precision::fp32, Precision::tf32, Precision::fp16,
                                           Precision::bf16, Precision::fp8,  Precision::int8};

struct PrecisionTraits {
  const char* name;
  std::size_t input_bytes;
  std::size_t output_bytes;
  int input_bits;         // Significant ones.
  double smallest_input;  // Normal.
  Precision output;
};

constexpr PrecisionTraits traits_of(Precision precision) {
  switch (precision) {
    case Precision::fp64:
      return {"fp64", 8, 8, 53, 0, Precision::fp64};
    case Precision::fp32:
      return {"fp32", 4, 4, 24, 0, Precision::fp32};
    case Precision::tf32:
      return {"tf32", 4, 4, 11, 0, Precision::fp32};
    case Precision::fp16:
      return {"fp16", 2, 2, 11, 0x1p-14, Precision::fp16};
    case Precision::bf16:
      return {"bf16", 2, 2, 8, 0, Precision::bf16};
    case Precision::int8:
      return {"int8", 1, 4, 8, 0, Precision::int32};
    case Precision::int32:
      return {"int32", 4, 4, 32, 0, Precision::int32};
    default:
      return {"fp8", 1, 2, 4, 0x1p-6, Precision::bf16};
  }
}

// cuBLASLt takes these on the tensor cores only with the right factor by columns, and a side in steps of 16.
constexpr bool has_byte_factors(Precision precision) { return traits_of(precision).input_bytes == 1; }

// Matrices are row-major, except such a right factor.
constexpr std::size_t right_factor_index(Precision precision, std::size_t n, std::size_t row,
                                         std::size_t column) {
  return has_byte_factors(precision) ? column * n + row : row * n + column;
}

// Uniform in [-1, 1], or over all of int8, and exact in the precision, so that a reference starts from the
// same numbers.
constexpr double random_factor(Precision precision, std::uint64_t seed, std::uint64_t index) {
  if (precision == Precision::int8) return random_int8(seed, index);
  const PrecisionTraits traits = traits_of(precision);
  const double value = 2 * random_double(seed, index) - 1;
  if (precision == Precision::fp64) return value;
  if (value < traits.smallest_input && value > -traits.smallest_input) return 0;
  // Veltkamp's splitting. The product is exact, so fusing it with the sum changes nothing.
  const double scaled = value * static_cast<double>(std::uint64_t{1} << (53 - traits.input_bits)) + value;
  return scaled - (scaled - value);
}

}  // namespace shakedown::kernels
