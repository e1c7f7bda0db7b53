#include "suites/arrays/check.hpp"

#include <complex>
#include <numbers>
#include <numeric>

namespace shakedown::suites::arrays {
namespace {

using compute::Accuracy;
using compute::Cores;
using compute::element_name;
using compute::Output;
using compute::project;
using compute::projection_weights;
using Complex = std::complex<double>;
using Vector = std::vector<double>;

constexpr auto input = [](std::size_t index) { return kernels::random_double(input_seed, index); };

Vector read_doubles(const Output& output, std::size_t first, std::size_t count) {
  const auto* values = static_cast<const double*>(output(first * sizeof(double), count * sizeof(double)));
  return {values, values + count};
}

// The sum of term(x) over the input, in extended precision.
template <typename Term>
double total_of(const Problem& problem, Cores& cores, const Term& term) {
  std::vector<long double> of_row(problem.rows);
  cores.for_each(problem.rows, problem.columns * sizeof(double),
                 [&](std::size_t /*thread*/, std::size_t row) {
                   long double total = 0;
                   for (std::size_t column = 0; column < problem.columns; ++column)
                     total += term(input(row * problem.columns + column));
                   of_row[row] = total;
                 });
  return static_cast<double>(std::accumulate(of_row.begin(), of_row.end(), 0.0L));
}

Accuracy check_reduction(const Problem& problem, const Output& output, Cores& cores) {
  const bool is_sum = problem.operation == Operation::sum;
  const auto count = static_cast<double>(problem.input_count());
  double expected = total_of(problem, cores, [](double x) { return x; });
  if (!is_sum) {
    const double mean = expected / count;
    expected = std::sqrt(total_of(problem, cores, [&](double x) { return (x - mean) * (x - mean); }) / count);
  }
  Accuracy accuracy{1e-13 * expected};
  accuracy.expect(read_doubles(output, 0, 1).front(), expected,
                  [&] { return is_sum ? "the sum" : "the standard deviation"; });
  return accuracy;
}

template <typename T, typename Expected>
Accuracy check_elements(const Output& output, std::size_t rows, std::size_t columns, double tolerance,
                        Cores& cores, const Expected& expected) {
  return compute::check_rows<T>(
      output, rows, columns, tolerance, cores, [&](Accuracy& accuracy, std::size_t row, const T* values) {
        for (std::size_t column = 0; column < columns; ++column)
          accuracy.expect(values[column], expected(row, column), [&] { return element_name(row, column); });
      });
}

Accuracy check_stencil(const Problem& problem, const Output& output, Cores& cores) {
  const std::size_t columns = problem.columns;
  return compute::check_rows<std::int8_t>(
      output, problem.rows, columns, 0, cores,
      [&](Accuracy& accuracy, std::size_t row, const std::int8_t* values) {
        const bool is_inner_row = row > 0 && row + 1 < problem.rows;
        std::vector<int> down(columns);
        for (std::size_t above = 0; is_inner_row && above < 3; ++above) {
          for (std::size_t column = 0; column < columns; ++column)
            down[column] += kernels::random_int8(input_seed, (row + 1 - above) * columns + column);
        }
        for (std::size_t column = 0; column < columns; ++column) {
          const bool is_inner = column > 0 && column + 1 < columns;
          const int sum = is_inner ? down[column - 1] + down[column] + down[column + 1] : 0;
          const int floor_of_mean = sum / 9 - (sum % 9 < 0 ? 1 : 0);
          accuracy.expect(values[column], floor_of_mean, [&] { return element_name(row, column); });
        }
      });
}

// The transform's matrix F is symmetric, so w . Fx = Fw . x, and Fw is summed once by the definition.
Accuracy check_fft(const Problem& problem, const Output& output, Cores& cores) {
  constexpr double turn = 2 * std::numbers::pi;
  const std::size_t n = problem.columns;
  const Vector weights = projection_weights(n);
  std::vector<Complex> roots(n);
  for (std::size_t k = 0; k < n; ++k)
    roots[k] = std::polar(1.0, -turn * static_cast<double>(k) / static_cast<double>(n));
  std::vector<Complex> transformed(n);
  cores.for_each(n, n * sizeof(Complex), [&](std::size_t /*thread*/, std::size_t j) {
    Complex total;
    for (std::size_t k = 0, root = 0; k < n; ++k) {
      total += weights[k] * roots[root];
      root = root + j < n ? root + j : root + j - n;
    }
    transformed[j] = total;
  });

  // A projection is of size n, and sums n terms.
  const double tolerance = 4e-15 * std::pow(static_cast<double>(n + 4), 1.5);
  return compute::check_rows<Complex>(
      output, problem.rows, n, tolerance, cores,
      [&](Accuracy& accuracy, std::size_t row, const Complex* values) {
        Complex actual;
        Complex expected;
        for (std::size_t k = 0; k < n; ++k) {
          actual += weights[k] * values[k];
          expected += transformed[k] * std::polar(1.0, turn * input(row * n + k));
        }
        const auto place = [&] { return fmt::format("a random projection of the transform's row {}", row); };
        accuracy.expect(actual.real(), expected.real(), place);
        accuracy.expect(actual.imag(), expected.imag(), place);
      });
}

void add_scaled(Vector& total, double scale, const double* values) {
  for (std::size_t index = 0; index < total.size(); ++index) total[index] += scale * values[index];
}

// Vectors that each thread sums on its own.
class SharedSum {
 public:
  SharedSum(const Cores& cores, std::size_t size) : of_thread_(cores.count(), Vector(size)) {}
  void add(std::size_t thread, double scale, const double* values) {
    add_scaled(of_thread_[thread], scale, values);
  }
  Accuracy compare(const Vector& expected, double tolerance, const char* name) const {
    Vector total(expected.size());
    for (const Vector& part : of_thread_) add_scaled(total, 1, part.data());
    Accuracy accuracy{tolerance};
    for (std::size_t index = 0; index < total.size(); ++index)
      accuracy.expect(total[index], expected[index],
                      [&] { return fmt::format("element {} of {}", index, name); });
    return accuracy;
  }

 private:
  std::vector<Vector> of_thread_;
};

// Calls visit(thread, index, vector, its projection) for each singular vector of the factor at `offset`, and
// checks that they are orthonormal: summed, each times its projection, they give back the weights.
template <typename Visit>
Accuracy check_singular_vectors(const Output& output, std::size_t offset, std::size_t side, const char* name,
                                Cores& cores, const Visit& visit) {
  const Vector weights = projection_weights(side);
  SharedSum restored{cores, side};
  const Output factor = [&](Bytes from, Bytes size) { return output(offset * sizeof(double) + from, size); };
  compute::for_each_row<double>(
      factor, side, side, cores, [&](std::size_t thread, std::size_t index, const double* vector) {
        const double length = project(weights, [&](std::size_t at) { return vector[at]; });
        restored.add(thread, length, vector);
        visit(thread, index, vector, length);
      });
  return restored.compare(weights, 1e-11, name);
}

Accuracy check_svd(const Problem& problem, const Output& output, Cores& cores) {
  const std::size_t m = problem.rows;
  const std::size_t n = problem.columns;
  const Vector singular = read_doubles(output, problem.s_offset(), n);
  for (std::size_t index = 0; index < n; ++index) {
    if (!(singular[index] >= 0 && singular[index] <= singular[index == 0 ? 0 : index - 1]))
      throw WrongData{
          fmt::format("singular value {} is {}: negative or out of order", index, singular[index])};
  }

  Vector scales(n);
  Accuracy accuracy =
      check_singular_vectors(output, problem.v_offset(), n, "V V' w, for a random w,", cores,
                             [&](std::size_t /*thread*/, std::size_t index, const double* /*vector*/,
                                 double length) { scales[index] = singular[index] * length; });
  SharedSum rebuilt{cores, m};
  accuracy.merge(check_singular_vectors(
      output, 0, m, "U U' w, for a random w,", cores,
      [&](std::size_t thread, std::size_t index, const double* vector, double /*length*/) {
        if (index < n) rebuilt.add(thread, scales[index], vector);
      }));

  const Vector weights = projection_weights(n);
  Vector expected(m);
  cores.for_each(m, n * sizeof(double), [&](std::size_t /*thread*/, std::size_t row) {
    expected[row] = project(weights, [&](std::size_t column) { return input(column * m + row); });
  });
  // Errors scale with the largest singular value, which is about sqrt(mn) / 2.
  const double tolerance = 1e-12 * std::sqrt(static_cast<double>(m * n));
  accuracy.merge(rebuilt.compare(expected, tolerance, "U S V' w, for a random w,"));
  return accuracy;
}

}  // namespace

Accuracy check(const Problem& problem, const Output& output, Cores& cores) {
  const std::size_t columns = problem.columns;
  switch (problem.operation) {
    case Operation::sum:
    case Operation::standard_deviation:
      return check_reduction(problem, output, cores);
    case Operation::elementwise:
      // Vector sines and cosines may be off by 4 in the last place.
      return check_elements<double>(output, problem.rows, columns, 4e-15, cores,
                                    [](std::size_t /*row*/, std::size_t /*column*/) { return 1.0; });
    case Operation::slicing:
      return check_elements<double>(
          output, problem.sliced_rows(), columns, 0, cores,
          [&](std::size_t row, std::size_t column) { return input(3 * row * columns + column); });
    case Operation::stencil:
      return check_stencil(problem, output, cores);
    case Operation::fft:
      return check_fft(problem, output, cores);
    case Operation::product:
      return compute::check_product<double>(output, problem.rows, columns, input, input, cores);
    default:
      return check_svd(problem, output, cores);
  }
}

}  // namespace shakedown::suites::arrays
