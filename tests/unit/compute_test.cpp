#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <set>

#include "kernels/precision.hpp"
#include "suites/arrays/arrays.hpp"
#include "suites/arrays/check.hpp"
#include "suites/arrays/on_cpu.hpp"
#include "suites/compute/cpu_loops.hpp"
#include "suites/events/events.hpp"
#include "suites/gemm/gemm.hpp"
#include "suites/speedup/cases.hpp"
#include "suites/speedup/speedup.hpp"

namespace shakedown::suites {
namespace {

using arrays::Operation;
using arrays::Problem;

constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

// Cores with no CPUs, so that their threads are not pinned.
Binding cores_of(std::size_t count) { return {.cores = std::vector<Cpus>(count)}; }

// A problem that the CPU has solved.
struct Solved {
  explicit Solved(const Problem& solved, std::size_t threads = 1)
      : problem{solved},
        cores{cores_of(threads)},
        in(solved.input_bytes() / 8 + 1),
        out((solved.output_bytes() + 7) / 8) {
    compute::use_blas_on({});
    arrays::fill_on_cpu(problem, in.data(), out.data(), cores);
    arrays::plan_on_cpu(problem, in.data(), out.data(), cores)();
  }
  void check() { arrays::check(problem, compute::output_at(out.data()), cores); }

  Problem problem;
  compute::Cores cores;
  std::vector<double> in;
  std::vector<double> out;
};

class EachOperation : public testing::TestWithParam<Operation> {
 protected:
  void SetUp() override {
    try {
      if (GetParam() == Operation::fft) compute::plan_fft(1);
    } catch (const NotApplicable& reason) {
      GTEST_SKIP() << reason.what();
    }
  }
  static Problem shaped(std::size_t rows, std::size_t columns) {
    if (GetParam() == Operation::product) return {GetParam(), columns, columns};
    if (GetParam() == Operation::svd) return {GetParam(), std::max(rows, columns), std::min(rows, columns)};
    return {GetParam(), rows, columns};
  }
};

TEST_P(EachOperation, IsRightOnTheCpuForTinyAndOddShapes) {
  for (const auto& [rows, columns] :
       {std::pair{1U, 1U}, {2, 2}, {3, 3}, {1, 37}, {37, 1}, {65, 33}, {97, 131}})
    EXPECT_NO_THROW(Solved{shaped(rows, columns)}.check()) << rows << "x" << columns;
}

TEST_P(EachOperation, IsRightWhenSharedAmongThreads) {
  const std::size_t rows = GetParam() == Operation::stencil ? 6007
                           : GetParam() == Operation::svd   ? 733
                                                            : 1201;
  const std::size_t columns = GetParam() == Operation::svd ? 19 : 735;
  EXPECT_NO_THROW((Solved{shaped(rows, columns), 3}.check()));
}

TEST_P(EachOperation, FailsItsCheckIfNothingWasWritten) {
  Solved solved{shaped(9, 7)};
  arrays::fill_on_cpu(solved.problem, solved.in.data(), solved.out.data(), solved.cores);
  EXPECT_THROW(solved.check(), WrongData);
}

TEST_P(EachOperation, FailsItsCheckForOneWrongElementAnywhere) {
  Solved solved{shaped(9, 7)};
  if (GetParam() == Operation::stencil) {
    auto* bytes = reinterpret_cast<unsigned char*>(solved.out.data());
    for (std::size_t index = 0; index < solved.problem.output_bytes(); ++index) {
      bytes[index] ^= 1U;
      EXPECT_THROW(solved.check(), WrongData) << index;
      bytes[index] ^= 1U;
    }
    return;
  }
  for (double& element : solved.out) {
    const double right = element;
    for (const double wrong : {right + 1e-8, not_a_number, std::numeric_limits<double>::infinity()}) {
      element = wrong;
      EXPECT_THROW(solved.check(), WrongData) << &element - solved.out.data() << " = " << wrong;
    }
    element = right;
  }
  EXPECT_NO_THROW(solved.check());
}

INSTANTIATE_TEST_SUITE_P(Arrays, EachOperation, testing::ValuesIn(arrays::all_operations),
                         [](const auto& test) { return names_of(test.param).at(test.index); });

TEST(ArrayChecks, NameTheWrongElement) {
  Solved solved{{Operation::elementwise, 5, 4}};
  solved.out[14] = 0.5;
  try {
    solved.check();
    FAIL();
  } catch (const WrongData& wrong) {
    EXPECT_STREQ(wrong.what(), "element (3, 2) is 0.5, expected 1 within 4e-15");
  }
}

TEST(ArrayChecks, ReachTheLastPieceOfALargeOutput) {
  Solved solved{{Operation::elementwise, 2100, 2000}, 3};
  ASSERT_GT(solved.problem.output_bytes(), compute::largest_piece);
  EXPECT_NO_THROW(solved.check());
  solved.out.back() = not_a_number;
  EXPECT_THROW(solved.check(), WrongData);
}

TEST(ArrayChecks, RefuseFactorsThatRebuildTheMatrixButAreNotOrthonormal) {
  Solved solved{{Operation::svd, 6, 4}};
  solved.out[solved.problem.s_offset()] *= 2;
  for (std::size_t row = 0; row < 6; ++row) solved.out[row] /= 2;
  EXPECT_THROW(solved.check(), WrongData);
}

TEST(CpuLoops, StandardDeviationSurvivesALargeMean) {
  std::vector<double> values(100'002);
  for (std::size_t index = 0; index < values.size(); ++index)
    values[index] = 1e15 + static_cast<double>(index % 3);
  const kernels::Moments all = compute::moments(values.data(), values.size(), values.front());
  EXPECT_NEAR(all.squares / all.count, 2.0 / 3, 1e-14);
}

TEST(CpuLoops, ElementwiseReallyTakesTheSine) {
  std::vector<double> values(40, std::numeric_limits<double>::infinity());
  std::vector<double> out(values.size());
  compute::sin2_plus_cos2(values.data(), out.data(), values.size());
  for (const double one : out) EXPECT_TRUE(std::isnan(one));
}

TEST(Speedup, CatchesOneWrongElementOfASumOrAProduct) {
  compute::Cores cores{cores_of(1)};
  for (const speedup::Case& which : {speedup::all_cases[0], speedup::all_cases[5]}) {
    const speedup::HostArrays arrays{which, cores};
    EXPECT_EQ(arrays.time_on_cpu().size(), 30);
    EXPECT_NO_THROW(arrays.check());
    EXPECT_THROW(arrays.check(), WrongData) << "a check poisons the output";
    arrays.time_on_cpu();
    arrays.c()[which.count() - 1] *= 1.001F;
    EXPECT_THROW(arrays.check(), WrongData);
  }
}

TEST(Gemm, CountsOperationsPast32Bits) { EXPECT_EQ(gemm_flops(46341), 2.0 * 46341 * 46341 * 46341); }

TEST(Gemm, FactorsAreExactInTheirPrecision) {
  for (const kernels::Precision precision : kernels::all_precisions) {
    for (std::uint64_t index = 0; index < 2000; ++index) {
      const double value = kernels::random_factor(precision, 1, index);
      int exponent = 0;
      const double digits =
          std::ldexp(std::frexp(value, &exponent), kernels::traits_of(precision).input_bits);
      ASSERT_EQ(digits, std::trunc(digits)) << value;
      ASSERT_LE(std::abs(value), precision == kernels::Precision::int8 ? 128 : 1);
    }
  }
}

Host two_sockets_and_an_a100_and_an_h100() {
  Host host{.numa_nodes = {{.id = 0, .cores = {{0}, {1}}}, {.id = 4}, {.id = 8, .cores = {{2}, {3}}}}};
  for (const int capability : {80, 90}) {
    Gpu& gpu = host.gpus.emplace_back();
    gpu.index = static_cast<int>(host.gpus.size()) - 1;
    gpu.compute_capability = capability;
  }
  return host;
}

TEST(ComputePlans, LeaveFp8OutOnlyWhereTheGpuLacksIt) {
  std::vector<std::string> skipped;
  for (const Round& round : gemm_suite().plan_host(two_sockets_and_an_a100_and_an_h100(), {})) {
    for (const auto& test : round) {
      if (!test.skip) continue;
      EXPECT_EQ(test.skip->status, Status::not_applicable);
      skipped.push_back(test.name);
    }
  }
  EXPECT_EQ(skipped, std::vector<std::string>{"fp8_on_gpu0"});
}

TEST(ComputePlans, GiveUniqueNamesAndKeepCpusApartFromGpusAtAnySize) {
  const Host host = two_sockets_and_an_a100_and_an_h100();
  for (std::uint64_t trial = 0; trial < 44; ++trial) {
    const Options options{.profile = Profile::full,
                          .sizes = {1 + (kernels::random_word(0, trial) >> (20 + trial))}};
    EXPECT_EQ(gemm_side(options) % 16, 0);
    for (const Suite& suite : {arrays_suite(), speedup_suite(), events_suite(), gemm_suite()}) {
      std::set<std::string> names;
      for (const Round& round : suite.plan_host(host, options)) {
        ASSERT_GE(round.size(), 2);
        for (const auto& test : round) {
          EXPECT_EQ(test.gpus.empty(), round.front().gpus.empty());
          EXPECT_TRUE(names.insert(test.name).second) << test.name;
        }
      }
    }
  }
}

}  // namespace
}  // namespace shakedown::suites
