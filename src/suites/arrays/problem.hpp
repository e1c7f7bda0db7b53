#pragma once

#include <array>
#include <cmath>
#include <cstddef>
#include <cstdint>

#include "core/units.hpp"

namespace shakedown::suites::arrays {

enum class Operation { sum, standard_deviation, elementwise, slicing, stencil, fft, product, svd };

constexpr auto names_of(Operation) {
  return std::array{"Sum", "Standard_Deviation",    "Elementwise", "Array_Slicing", "Stencil",
                    "FFT", "Matrix_Multiplication", "SVD"};
}

inline constexpr std::array all_operations{Operation::sum,         Operation::standard_deviation,
                                           Operation::elementwise, Operation::slicing,
                                           Operation::stencil,     Operation::fft,
                                           Operation::product,     Operation::svd};

// Element i of every input comes from kernels/random_values.hpp with this seed.
inline constexpr std::uint64_t input_seed = 4;

// An operation on a rows x columns array. For a product they are the shape of the part to compute, and the
// input is square. An SVD's arrays are column-major, and its output is U, then V, then the singular values.
struct Problem {
  Operation operation;
  std::size_t rows;
  std::size_t columns;

  constexpr std::size_t input_count() const {
    return (operation == Operation::product ? columns : rows) * columns;
  }
  constexpr Bytes element_bytes() const {
    return operation == Operation::stencil ? 1 : operation == Operation::fft ? 16 : 8;
  }
  constexpr Bytes input_bytes() const { return input_count() * element_bytes(); }

  constexpr std::size_t sliced_rows() const { return (rows + 2) / 3; }
  // In doubles from the start of an SVD's output.
  constexpr std::size_t v_offset() const { return rows * rows; }
  constexpr std::size_t s_offset() const { return v_offset() + columns * columns; }

  constexpr Bytes output_bytes() const {
    switch (operation) {
      case Operation::sum:
      case Operation::standard_deviation:
        return element_bytes();
      case Operation::slicing:
        return sliced_rows() * columns * element_bytes();
      case Operation::svd:
        return (s_offset() + columns) * element_bytes();
      default:
        return rows * columns * element_bytes();
    }
  }

  // The least that must be read and written.
  constexpr Bytes moved_bytes() const {
    return (operation == Operation::slicing ? output_bytes() : input_bytes()) + output_bytes();
  }
  constexpr bool is_memory_bound() const {
    return operation != Operation::product && operation != Operation::svd;
  }

  // By the textbook count, whatever the library really does. Zero where arithmetic is not the point.
  double flops() const {
    const auto m = static_cast<double>(rows);
    const auto n = static_cast<double>(columns);
    if (operation == Operation::fft) return 5 * m * n * std::log2(n);
    if (operation == Operation::product) return 2 * m * n * n;
    return operation == Operation::svd ? 4 * m * m * n + 22 * n * n * n : 0;
  }
};

}  // namespace shakedown::suites::arrays
