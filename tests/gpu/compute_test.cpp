#include <cmath>
#include <limits>

#include "kernels/arrays.hpp"
#include "kernels/counter.hpp"
#include "suites/arrays/check.hpp"
#include "suites/arrays/on_gpu.hpp"
#include "suites/gemm/checked_gemm.hpp"
#include "tests/gpu/gpu_test.hpp"

namespace shakedown::suites {
namespace {

using arrays::Operation;
using Shape = std::pair<std::size_t, std::size_t>;

class Compute : public GpuTest {
 protected:
  void expect_right(Operation operation, const std::vector<Shape>& shapes) {
    for (const auto& [rows, columns] : shapes) {
      const arrays::Problem problem{operation, rows, columns};
      const arrays::GpuProblem on_gpu{stream(), problem};
      // The second call meets whatever the first left in its workspace.
      on_gpu.enqueue();
      on_gpu.poison();
      on_gpu.enqueue();
      EXPECT_NO_THROW(arrays::check(problem, on_gpu.output(), cores_)) << rows << "x" << columns;
    }
  }

  void flip(const CheckedGemm& gemm, std::size_t byte, unsigned char bits) {
    auto* at = static_cast<unsigned char*>(gemm.product().c) + byte;
    const unsigned char flipped = gpu::download(stream(), at, 1).front() ^ bits;
    gpu::copy(stream(), at, &flipped, 1);
    stream().wait();
  }

  // Calls test(gemm) for each precision that this GPU has at this size.
  template <typename Body>
  void for_each_gemm(std::size_t n, const Body& test) {
    for (const Precision precision : kernels::all_precisions) {
      SCOPED_TRACE(kernels::traits_of(precision).name);
      try {
        CheckedGemm gemm{stream(), precision, n, n};
        test(gemm);
      } catch (const NotApplicable&) {
        EXPECT_TRUE(precision == Precision::fp8 || (precision == Precision::int8 && n % 16 != 0));
      }
    }
  }

 private:
  compute::Cores cores_{{}};
};

// Rows of every alignment, and counts on both sides of a block's share.
const std::vector<Shape> odd_shapes{{1, 1},    {1, 2},   {2, 1},    {3, 3},    {1, 16},    {2, 8},
                                    {3, 16},   {9, 24},  {17, 48},  {31, 33},  {1, 1023},  {1, 1026},
                                    {3, 1365}, {64, 64}, {17, 241}, {7, 4112}, {301, 1000}};

TEST_F(Compute, SumsOddAndTinyArrays) {
  expect_right(Operation::sum, odd_shapes);
  expect_right(Operation::sum, {{2001, 1999}});
}

TEST_F(Compute, FindsTheDeviationOfOddAndTinyArrays) {
  expect_right(Operation::standard_deviation, odd_shapes);
  expect_right(Operation::standard_deviation, {{2001, 1999}});
}

TEST_F(Compute, MapsOddAndTinyArrays) { expect_right(Operation::elementwise, odd_shapes); }
TEST_F(Compute, SlicesOddAndTinyArrays) { expect_right(Operation::slicing, odd_shapes); }
TEST_F(Compute, SmoothsOddAndTinyArrays) { expect_right(Operation::stencil, odd_shapes); }
TEST_F(Compute, TransformsOddAndTinyArrays) {
  expect_right(Operation::fft, {{1, 1}, {3, 2}, {5, 97}, {7, 250}});
}
TEST_F(Compute, SquaresOddAndTinyArrays) { expect_right(Operation::product, {{1, 1}, {3, 3}, {131, 131}}); }
TEST_F(Compute, DecomposesOddAndTinyArrays) {
  expect_right(Operation::svd, {{1, 1}, {3, 3}, {2, 1}, {25, 13}, {26, 13}, {67, 13}, {701, 130}});
}

TEST_F(Compute, StandardDeviationSurvivesALargeMean) {
  std::vector<double> values(300'003);
  for (std::size_t index = 0; index < values.size(); ++index)
    values[index] = 1e15 + static_cast<double>(index % 3);
  const gpu::Memory in = gpu::upload<double>(stream(), values);
  const gpu::Memory out{device, sizeof(double)};
  const gpu::Memory scratch{device, sizeof(kernels::ReductionScratch)};
  gpu::fill(stream(), scratch.data(), 0, scratch.size());
  ASSERT_EQ(kernels::standard_deviation(in.data<double>(), values.size(), out.data<double>(),
                                        scratch.data<kernels::ReductionScratch>(), stream().use()),
            cudaSuccess);
  EXPECT_NEAR(gpu::download(stream(), out.data<double>(), 1).front(), std::sqrt(2.0 / 3), 1e-14);
}

TEST_F(Compute, ElementwiseReallyTakesTheSine) {
  const std::vector<double> values(2051, std::numeric_limits<double>::infinity());
  const gpu::Memory in = gpu::upload<double>(stream(), values);
  const gpu::Memory out = gpu::upload<double>(stream(), values);
  ASSERT_EQ(kernels::sin2_plus_cos2(in.data<double>(), out.data<double>(), values.size(), stream().use()),
            cudaSuccess);
  for (const double one : gpu::download(stream(), out.data<double>(), values.size()))
    ASSERT_TRUE(std::isnan(one));
}

TEST_F(Compute, TheStencilRoundsEveryPossibleSumDown) {
  constexpr std::size_t columns = 16;
  constexpr int lowest = 9 * -128;
  constexpr int highest = 9 * 127;
  // Three rows for each sum, in which any three columns add up to it.
  std::vector<std::int8_t> values;
  for (int sum = lowest; sum <= highest; ++sum) {
    for (std::size_t index = 0; index < 3 * columns; ++index) {
      const auto place = static_cast<int>(index / columns * 3 + index % columns % 3);
      values.push_back(static_cast<std::int8_t>((sum - lowest + place) / 9 - 128));
    }
  }
  const gpu::Memory in = gpu::upload<std::int8_t>(stream(), values);
  const gpu::Memory out{device, values.size()};
  ASSERT_EQ(kernels::smooth_3x3(in.data<std::int8_t>(), out.data<std::int8_t>(), values.size() / columns,
                                columns, stream().use()),
            cudaSuccess);
  const auto means = gpu::download(stream(), out.data<std::int8_t>(), values.size());
  for (int sum = lowest; sum <= highest; ++sum)
    ASSERT_EQ(means[static_cast<std::size_t>(3 * (sum - lowest) + 1) * columns + 5], std::floor(sum / 9.0))
        << sum;
}

TEST_F(Compute, AddsVectorsOfAnyLength) {
  for (const std::size_t count : {1U, 3U, 4U, 1027U}) {
    std::vector<float> values(count);
    for (std::size_t index = 0; index < count; ++index) values[index] = kernels::random_float(0, index);
    const gpu::Memory in = gpu::upload<float>(stream(), values);
    const gpu::Memory out{device, in.size()};
    ASSERT_EQ(
        kernels::add_vectors(in.data<float>(), in.data<float>(), out.data<float>(), count, stream().use()),
        cudaSuccess);
    for (float& value : values) value *= 2;
    EXPECT_EQ(gpu::download(stream(), out.data<float>(), count), values);
  }
}

TEST_F(Compute, KernelsAndGraphsEachCountOnce) {
  const gpu::Memory memory{device, sizeof(std::uint64_t)};
  auto* counter = memory.data<std::uint64_t>();
  gpu::fill(stream(), counter, 0, memory.size());
  kernels::GraphLaunch graph;
  ASSERT_EQ(kernels::make_counting_graph(counter, stream().use(), graph), cudaSuccess);
  EXPECT_EQ(kernels::count_launch(counter, stream().use()), cudaSuccess);
  EXPECT_EQ(graph(), cudaSuccess);
  EXPECT_EQ(graph(), cudaSuccess);
  EXPECT_EQ(gpu::download(stream(), counter, 1).front(), 3);
}

TEST_F(Compute, RightProductsOfOddAndTinySidesPass) {
  for (const std::size_t n : {1U, 7U, 16U, 129U, 272U}) {
    for_each_gemm(n, [](CheckedGemm& gemm) {
      gemm.enqueue();
      EXPECT_NO_THROW(gemm.check());
    });
  }
}

TEST_F(Compute, ThePlainProductAgreesWithOneWorkedOutOnTheHost) {
  constexpr std::size_t n = 131;
  const auto expect_one_wrong = [&]<typename T>(Precision precision, T planted) {
    std::vector<T> a(n * n);
    std::vector<T> c(n * n);
    for (std::size_t index = 0; index < n * n; ++index) a[index] = kernels::random_int8(0, index);
    for (std::size_t index = 0; index < n * n; ++index) {
      for (std::size_t k = 0; k < n; ++k) c[index] += a[index / n * n + k] * a[k * n + index % n];
    }
    c[n * n - 2] += planted;
    const gpu::Memory factor = gpu::upload<T>(stream(), a);
    const gpu::Memory product = gpu::upload<T>(stream(), c);
    const gpu::Memory tally{device, sizeof(kernels::WrongElements)};
    gpu::fill(stream(), tally.data(), 0, tally.size());
    ASSERT_EQ(
        kernels::compare_with_plain_product({precision, n, factor.data(), factor.data(), product.data()},
                                            {0.5, 0}, tally.data<kernels::WrongElements>(), stream().use()),
        cudaSuccess);
    const auto wrong = gpu::download(stream(), tally.data<kernels::WrongElements>(), 1).front();
    EXPECT_EQ(wrong.count, 1);
    EXPECT_EQ(wrong.last, n * n - 2);
  };
  expect_one_wrong(Precision::fp64, 1.0);
  expect_one_wrong(Precision::fp32, std::numeric_limits<float>::quiet_NaN());
}

TEST_F(Compute, AProductThatWasNotWrittenIsCaught) {
  for_each_gemm(32, [](CheckedGemm& gemm) {
    EXPECT_THROW(gemm.check(), WrongData);
    EXPECT_THROW(gemm.verify(), WrongData);
  });
}

TEST_F(Compute, TheLastBitOfOneElementAnywhereInAProductIsCaught) {
  for (const std::size_t n : {35U, 144U}) {
    for_each_gemm(n, [&](CheckedGemm& gemm) {
      const std::size_t bytes = kernels::traits_of(gemm.product().precision).output_bytes;
      for (const std::size_t index : {std::size_t{0}, kernels::random_word(bytes, n) % (n * n), n * n - 1}) {
        gemm.enqueue();
        flip(gemm, index * bytes, 1);
        try {
          gemm.check();
          ADD_FAILURE() << "missed element " << index;
        } catch (const WrongData& wrong) {
          const std::string message = wrong.what();
          EXPECT_TRUE(message.starts_with("1 element wrong")) << message;
          EXPECT_NE(message.find(compute::element_name(index / n, index % n)), std::string::npos) << message;
        }
      }
      gemm.enqueue();
      EXPECT_NO_THROW(gemm.check());
    });
  }
}

TEST_F(Compute, AnElementThatIsWrongFromTheFirstProductOnIsCaught) {
  constexpr std::size_t n = 144;
  for_each_gemm(n, [&](CheckedGemm& gemm) {
    const std::size_t bytes = kernels::traits_of(gemm.product().precision).output_bytes;
    for (const std::size_t index : {std::size_t{0}, n * 77 + 130, n * n - 1}) {
      gemm.enqueue();
      EXPECT_NO_THROW(gemm.verify());
      flip(gemm, (index + 1) * bytes - 1, 0x40);
      EXPECT_THROW(gemm.verify(), WrongData) << index;
    }
  });
}

}  // namespace
}  // namespace shakedown::suites
