#include "kernels/indicators.hpp"

#include <random>

#include "core/platform.hpp"
#include "gpu/memory.hpp"
#include "suites/indicators/check.hpp"
#include "tests/gpu/gpu_test.hpp"
#include "tests/unit/hard_series.hpp"

namespace shakedown::indicators {
namespace {

class IndicatorKernels : public GpuTest {
 protected:
  // The fakes have no chunks, so length proves nothing there.
  static std::size_t length() { return platform::is_simulated() ? 1000 : default_bars; }

  void expect_serial_answer(Family family, const Series& series, Chunking chunking) {
    const std::size_t bars = series.prices().bars;
    const gpu::Memory prices = gpu::upload(stream(), series.block());
    const gpu::Memory output{device, Output::bytes(family, bars)};
    const gpu::Memory scratch{device, scratch_bytes(family, bars, chunking)};
    gpu::fill(stream(), output.data(), poison, output.size());
    const Job job{family, bars, chunking, prices.data<double>(), output.data(), scratch.data()};
    ASSERT_EQ(kernels::compute_indicators(job, stream().use()), cudaSuccess);
    host_.resize(output.size() / sizeof(double));
    gpu::copy(stream(), host_.data(), output.data(), output.size());
    stream().wait();
    EXPECT_NO_THROW(check_against_serial(family, series, {family, host_.data(), bars})) << bars << " bars";
  }
  void expect_serial_answers(const std::vector<Bar>& bars) {
    const Series series{bars};
    for (const Family family : families) expect_serial_answer(family, series, chunking_of(family));
  }

 private:
  std::vector<double> host_;
};

TEST_F(IndicatorKernels, GiveTheSerialAnswerOnARandomWalk) { expect_serial_answers(random_walk(length())); }

TEST_F(IndicatorKernels, GiveTheSerialAnswerOnHardSeries) {
  for (const auto& [name, bars] : hard_series(length())) {
    SCOPED_TRACE(name);
    expect_serial_answers(bars);
  }
}

TEST_F(IndicatorKernels, GiveTheSerialAnswerWithFewerBarsThanAPeriod) {
  for (const std::size_t count : {1U, 2U, 9U, 20U, 33U, 199U, 200U})
    expect_serial_answers(random_walk(count));
}

TEST_F(IndicatorKernels, GiveTheSerialAnswerForAnyChunking) {
  for (std::uint64_t seed = 0; seed < 10; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937_64 random{seed};
    const Series series{random_walk(1 + random() % 5000, seed)};
    const Chunking chunking{batch_bars * (1 + random() % 12), random() % 4, 32 * (1 + random() % 8)};
    for (const Family family : {Family::keltner, Family::psar, Family::supertrend})
      expect_serial_answer(family, series, chunking);
  }
}

}  // namespace
}  // namespace shakedown::indicators
