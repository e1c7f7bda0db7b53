#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <limits>
#include <vector>

#include "kernels/random_values.hpp"
#include "suites/compute/accuracy.hpp"
#include "suites/compute/cores.hpp"

// What the checks of array operations share. They run on the host, for the CPU's outputs and the GPU's alike.
namespace shakedown::suites::compute {

// A GPU's output is read in pieces, so that the host need not hold it.
inline constexpr Bytes largest_piece = 32 * MiB;

// Returns the bytes of an output from `offset`, valid until the next call.
using Output = std::function<const void*(Bytes offset, Bytes size)>;

inline Output output_at(const void* memory) {
  return [memory](Bytes offset, Bytes /*size*/) { return static_cast<const std::byte*>(memory) + offset; };
}

// Calls visit(thread, row, values) for each row of an output.
template <typename T, typename Visit>
void for_each_row(const Output& output, std::size_t rows, std::size_t columns, Cores& cores,
                  const Visit& visit) {
  const Bytes row_bytes = columns * sizeof(T);
  const std::size_t piece_rows = std::max<std::size_t>(largest_piece / row_bytes, 1);
  for (std::size_t top = 0; top < rows; top += piece_rows) {
    const std::size_t count = std::min(piece_rows, rows - top);
    const auto* piece = static_cast<const T*>(output(top * row_bytes, count * row_bytes));
    cores.for_each(count, row_bytes, [&](std::size_t thread, std::size_t row) {
      visit(thread, top + row, piece + row * columns);
    });
  }
}

// Calls check(accuracy, row, values) for each row of an output.
template <typename T, typename Check>
Accuracy check_rows(const Output& output, std::size_t rows, std::size_t columns, double tolerance,
                    Cores& cores, const Check& check) {
  std::vector<Accuracy> of_thread(cores.count(), Accuracy{tolerance});
  for_each_row<T>(output, rows, columns, cores, [&](std::size_t thread, std::size_t row, const T* values) {
    Accuracy of_row{tolerance};
    check(of_row, row, values);
    of_thread[thread].merge(of_row);
  });
  for (const Accuracy& one : of_thread) of_thread.front().merge(one);
  return of_thread.front();
}

// Of either sign and of size 0.5 to 1, so that no element of a row can hide from a projection on them.
inline std::vector<double> projection_weights(std::size_t count) {
  constexpr std::uint64_t seed = 97;
  std::vector<double> weights(count);
  for (std::size_t index = 0; index < count; ++index) {
    const double value = kernels::random_double(seed, index);
    weights[index] = value < 0.5 ? value - 1 : value;
  }
  return weights;
}

// The sum of value_at(i) x weights[i].
template <typename ValueAt>
double project(const std::vector<double>& weights, const ValueAt& value_at) {
  double total = 0;
  for (std::size_t index = 0; index < weights.size(); ++index) total += value_at(index) * weights[index];
  return total;
}

// Freivalds' check of the first `rows` rows of c = a x b: c x w must equal a x (b x w). The factors are n x n
// and within [0, 1); a(i) and b(i) give their elements.
template <typename T, typename A, typename B>
Accuracy check_product(const Output& c, std::size_t rows, std::size_t n, const A& a, const B& b,
                       Cores& cores) {
  const std::vector<double> weights = projection_weights(n);
  std::vector<double> projected(n);
  cores.for_each(n, n * sizeof(double), [&](std::size_t /*thread*/, std::size_t row) {
    projected[row] = project(weights, [&](std::size_t column) { return b(row * n + column); });
  });
  // Each of n elements of size n/4 has n roundings, and independent errors add in squares.
  const auto side = static_cast<double>(n + 4);
  const double tolerance = 4 * std::numeric_limits<T>::epsilon() * side * side;
  return check_rows<T>(
      c, rows, n, tolerance, cores, [&](Accuracy& accuracy, std::size_t row, const T* values) {
        accuracy.expect(project(weights, [&](std::size_t column) { return values[column]; }),
                        project(projected, [&](std::size_t column) { return a(row * n + column); }),
                        [&] { return fmt::format("a random projection of the product's row {}", row); });
      });
}

}  // namespace shakedown::suites::compute
