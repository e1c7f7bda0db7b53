// The compute suites' kernels and library calls, on the CPU.

#include <algorithm>
#include <cmath>
#include <complex>
#include <cstring>
#include <numbers>
#include <vector>

#include "core/error.hpp"
#include "gpu/device.hpp"
#include "kernels/arrays.hpp"
#include "kernels/counter.hpp"
#include "kernels/math_libraries.hpp"
#include "kernels/stored_numbers.hpp"
#include "suites/compute/cpu_libraries.hpp"
#include "suites/compute/cpu_loops.hpp"
#include "tests/sim/kernel.hpp"
#include "tests/sim/scenario.hpp"
#include "tests/sim/stand_ins.hpp"

namespace shakedown::kernels {
namespace {

namespace cpu = suites::compute;
using Complex = std::complex<double>;

template <typename T>
sim::Span span(const T* data, std::size_t count) {
  return {data, count * sizeof(T)};
}

template <typename T, typename ValueAt>
cudaError_t fill(std::string_view name, T* out, std::size_t count, std::uint64_t seed, cudaStream_t stream,
                 const ValueAt& value_at) {
  return sim::launch(stream,
                     {.name = name, .writes = {span(out, count)}, .arguments = {seed}, .trusted = true}, [&] {
                       for (std::size_t index = 0; index < count; ++index) out[index] = value_at(seed, index);
                     });
}

sim::Kernel describe(std::string_view name, const Product& product) {
  constexpr double start_up_s = 4e-6;
  const std::size_t count = product.n * product.n;
  const PrecisionTraits traits = traits_of(product.precision);
  const double flops = 2 * std::pow(static_cast<double>(count) * sim::scale_of(product.a), 1.5);
  const double top = sim::scenario().platform.tflops.at(static_cast<std::size_t>(product.precision));
  return {.name = name,
          .reads = {{product.a, count * traits.input_bytes}, {product.b, count * traits.input_bytes}},
          .writes = {{product.c, count * traits.output_bytes}},
          .arguments = {static_cast<std::uint64_t>(product.precision)},
          .flops = flops,
          .tflops = flops / (flops / top + start_up_s * 1e12)};
}

template <typename Real>
std::vector<Real> multiply_as(const Product& product) {
  const std::size_t n = product.n;
  std::vector<Real> a(n * n);
  std::vector<Real> b(n * n);
  std::vector<Real> c(n * n);
  for (std::size_t row = 0; row < n; ++row) {
    for (std::size_t column = 0; column < n; ++column) {
      const std::size_t index = row * n + column;
      a[index] = load_number<Real>(product.precision, product.a, index);
      b[index] = load_number<Real>(product.precision, product.b,
                                   right_factor_index(product.precision, n, row, column));
    }
  }
  cpu::multiply(a.data(), b.data(), c.data(), n, n);
  return c;
}

void multiply(const Product& product) {
  const Precision output = traits_of(product.precision).output;
  const auto directly = [&]<typename T>(T* c) {
    cpu::multiply(static_cast<const T*>(product.a), static_cast<const T*>(product.b), c, product.n,
                  product.n);
  };
  if (output == Precision::fp64) return directly(static_cast<double*>(product.c));
  if (output == Precision::fp32) return directly(static_cast<float*>(product.c));
  const std::vector<float> c = multiply_as<float>(product);
  for (std::size_t index = 0; index < c.size(); ++index) store_number(output, product.c, index, c[index]);
}

void report_wrong(WrongElements* wrong, std::size_t index) {
  ++wrong->count;
  wrong->last = index;
}

void transform(const Complex* in, Complex* out, std::size_t rows, std::size_t columns) {
  std::vector<Complex> turns(columns);
  for (std::size_t k = 0; k < columns; ++k)
    turns[k] = std::polar(1.0, -2 * std::numbers::pi * static_cast<double>(k) / static_cast<double>(columns));
  for (std::size_t row = 0; row < rows; ++row, in += columns, out += columns) {
    for (std::size_t k = 0; k < columns; ++k) {
      out[k] = 0;
      for (std::size_t j = 0; j < columns; ++j) out[k] += in[j] * turns[j * k % columns];
    }
  }
}

}  // namespace

cudaError_t fill_doubles(double* out, std::size_t count, std::uint64_t seed, cudaStream_t stream) {
  return fill("fill_doubles", out, count, seed, stream, random_double);
}

cudaError_t fill_phases(double* out, std::size_t count, std::uint64_t seed, cudaStream_t stream) {
  return fill("fill_phases", reinterpret_cast<Complex*>(out), count, seed, stream,
              [](auto... place) { return std::polar(1.0, 2 * std::numbers::pi * random_double(place...)); });
}

cudaError_t fill_int8s(std::int8_t* out, std::size_t count, std::uint64_t seed, cudaStream_t stream) {
  return fill("fill_int8s", out, count, seed, stream, random_int8);
}

cudaError_t sum(const double* in, std::size_t count, double* out, ReductionScratch* /*scratch*/,
                cudaStream_t stream) {
  return sim::launch(stream, {.name = "sum", .reads = {span(in, count)}, .writes = {span(out, 1)}},
                     [&] { *out = cpu::sum(in, count); });
}

cudaError_t standard_deviation(const double* in, std::size_t count, double* out,
                               ReductionScratch* /*scratch*/, cudaStream_t stream) {
  return sim::launch(
      stream, {.name = "standard_deviation", .reads = {span(in, count)}, .writes = {span(out, 1)}},
      [&] { *out = std::sqrt(cpu::moments(in, count, in[0]).squares / static_cast<double>(count)); });
}

cudaError_t sin2_plus_cos2(const double* in, double* out, std::size_t count, cudaStream_t stream) {
  return sim::launch(stream,
                     {.name = "sin2_plus_cos2", .reads = {span(in, count)}, .writes = {span(out, count)}},
                     [&] { cpu::sin2_plus_cos2(in, out, count); });
}

cudaError_t add_vectors(const float* left, const float* right, float* out, std::size_t count,
                        cudaStream_t stream) {
  return sim::launch(
      stream,
      {.name = "add_vectors", .reads = {span(left, count), span(right, count)}, .writes = {span(out, count)}},
      [&] { cpu::add_vectors(left, right, out, count); });
}

cudaError_t copy_every_third_row(const double* in, double* out, std::size_t rows, std::size_t columns,
                                 cudaStream_t stream) {
  sim::Kernel kernel{.name = "copy_every_third_row", .writes = {span(out, (rows + 2) / 3 * columns)}};
  for (std::size_t row = 0; row < rows; row += 3) kernel.reads.push_back(span(in + row * columns, columns));
  return sim::launch(stream, kernel, [&] {
    for (std::size_t row = 0; row < rows; row += 3)
      std::copy_n(in + row * columns, columns, out + row / 3 * columns);
  });
}

cudaError_t smooth_3x3(const std::int8_t* in, std::int8_t* out, std::size_t rows, std::size_t columns,
                       cudaStream_t stream) {
  const std::size_t count = rows * columns;
  return sim::launch(stream,
                     {.name = "smooth_3x3",
                      .reads = {span(in, count)},
                      .writes = {span(out, count)},
                      .arguments = {columns}},
                     [&] {
                       std::fill_n(out, count, 0);
                       for (std::size_t row = 1; row + 1 < rows; ++row)
                         cpu::smooth_row(in + row * columns, out + row * columns, columns);
                     });
}

cudaError_t count_launch(std::uint64_t* counter, cudaStream_t stream) {
  return sim::launch(stream,
                     {.name = "count_launch",
                      .reads = {span(counter, 1)},
                      .writes = {span(counter, 1)},
                      .arguments = {*counter}},
                     [&] { ++*counter; });
}

cudaError_t make_counting_graph(std::uint64_t* counter, cudaStream_t stream, GraphLaunch& launch) {
  launch = [=] { return count_launch(counter, stream); };
  return cudaSuccess;
}

cudaError_t fill_factor(Precision precision, void* matrix, std::size_t count, std::uint64_t seed,
                        cudaStream_t stream) {
  return sim::launch(stream,
                     {.name = "fill_factor",
                      .writes = {{matrix, count * traits_of(precision).input_bytes}},
                      .arguments = {static_cast<std::uint64_t>(precision), seed},
                      .trusted = true},
                     [&] {
                       for (std::size_t index = 0; index < count; ++index)
                         store_number(precision, matrix, index, random_factor(precision, seed, index));
                     });
}

cudaError_t compare_with_plain_product(const Product& product, ElementTolerance tolerance,
                                       WrongElements* wrong, cudaStream_t stream) {
  sim::Kernel kernel = describe("compare_with_plain_product", product);
  kernel.reads.push_back(kernel.writes.front());
  kernel.writes = {span(wrong, 1)};
  kernel.trusted = true;
  return sim::launch(stream, kernel, [&] {
    const std::vector<double> expected = multiply_as<double>(product);
    for (std::size_t index = 0; index < expected.size(); ++index) {
      const auto actual = load_number<double>(traits_of(product.precision).output, product.c, index);
      const double share = std::abs(actual - expected[index]) / tolerance.around(expected[index]);
      if (share <= 1) {
        wrong->worst = std::max(wrong->worst, static_cast<float>(share));
      } else {
        report_wrong(wrong, index);
      }
    }
  });
}

cudaError_t compare_elements(const void* actual, const void* expected, std::size_t count,
                             std::size_t element_bytes, WrongElements* wrong, cudaStream_t stream) {
  const std::size_t bytes = count * element_bytes;
  const auto differ = [&](std::size_t offset, std::size_t size) {
    return std::memcmp(static_cast<const char*>(actual) + offset, static_cast<const char*>(expected) + offset,
                       size) != 0;
  };
  return sim::launch(stream,
                     {.name = "compare_elements",
                      .reads = {{actual, bytes}, {expected, bytes}},
                      .writes = {span(wrong, 1)},
                      .arguments = {element_bytes},
                      .trusted = true},
                     [&] {
                       if (!differ(0, bytes)) return;
                       for (std::size_t index = 0; index < count; ++index) {
                         if (differ(index * element_bytes, element_bytes)) report_wrong(wrong, index);
                       }
                     });
}

LibraryCall plan_product(const Product& product, const AllocateWorkspace& /*allocate*/, cudaStream_t stream) {
  if (sim::scenario().platform.tflops.at(static_cast<std::size_t>(product.precision)) == 0)
    throw NotApplicable{"this GPU has no such product"};
  cpu::use_blas_on({});
  return [=] {
    gpu::check(sim::launch(stream, describe("product", product), [&] { multiply(product); }), "multiply");
  };
}

LibraryCall plan_row_fft(const double* in, double* out, std::size_t rows, std::size_t columns,
                         const AllocateWorkspace& /*allocate*/, cudaStream_t stream) {
  const auto* source = reinterpret_cast<const Complex*>(in);
  auto* target = reinterpret_cast<Complex*>(out);
  const sim::Kernel kernel{.name = "row_fft",
                           .reads = {span(source, rows * columns)},
                           .writes = {span(target, rows * columns)},
                           .arguments = {columns}};
  return [=] {
    gpu::check(sim::launch(stream, kernel, [&] { transform(source, target, rows, columns); }), "transform");
  };
}

LibraryCall plan_svd(const Decomposition& svd, const AllocateWorkspace& /*allocate*/, cudaStream_t stream) {
  cpu::use_blas_on({});
  const sim::Kernel kernel{.name = "svd",
                           .reads = {span(svd.a, svd.rows * svd.columns)},
                           .writes = {span(svd.u, svd.rows * svd.rows), span(svd.s, svd.columns),
                                      span(svd.v, svd.columns * svd.columns)},
                           .flops = 26.0 * static_cast<double>(svd.rows * svd.columns * svd.columns),
                           .tflops = 1};
  return [=, decompose = cpu::plan_svd(svd.a, svd.rows, svd.columns, svd.u, svd.s, svd.v)] {
    gpu::check(sim::launch(stream, kernel, decompose), "decompose");
  };
}

}  // namespace shakedown::kernels
