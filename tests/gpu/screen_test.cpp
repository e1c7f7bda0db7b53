#include "kernels/screen.hpp"

#include <fmt/core.h>

#include "gpu_test.hpp"
#include "suites/gemm/checked_gemm.hpp"
#include "suites/screen/memory_screen.hpp"
#include "suites/screen/sm_screen.hpp"

namespace shakedown::screen {
namespace {

class Screen : public GpuTest {
 protected:
  SmVerdict screen_once(std::uint64_t seed, SmFlip flip = {}) {
    SmScreen screen{stream(), flip};
    screen.begin(seed, 64);
    return screen.end();
  }

  WrongWords write_and_check(std::size_t words, MemoryPattern written, MemoryPattern expected,
                             std::uint64_t flipped = no_word) {
    const gpu::Memory memory{device, 8 * words};
    const WrongWords none;
    const gpu::Memory tally = gpu::upload(stream(), std::span{&none, 1});
    auto* const data = memory.data<std::uint64_t>();
    EXPECT_EQ(kernels::write_words(data, words, written, flipped, stream().use()), cudaSuccess);
    EXPECT_EQ(gpu::download(stream(), data + words - 2, 1).front(), written.word(words - 2));
    EXPECT_EQ(kernels::check_words(data, words, expected, tally.data<WrongWords>(), stream().use()),
              cudaSuccess);
    return gpu::download(stream(), tally.data<WrongWords>(), 1).front();
  }
};

TEST_F(Screen, ReachesEverySmAndAgreesWithTheHostForAnySeed) {
  SmScreen screen{stream()};
  for (std::uint64_t seed = 0; seed < 20; ++seed) {
    screen.begin(seed, 64);
    const SmVerdict verdict = screen.end();
    ASSERT_EQ(verdict.wrong, "") << seed;
    ASSERT_EQ(std::ssize(verdict.reached), gpu::attribute(device, cudaDevAttrMultiProcessorCount));
  }
}

TEST_F(Screen, GivesDigestsThatDependOnTheSeedAlone) {
  const Digests first = screen_once(1).digests;
  const Digests other = screen_once(2).digests;
  EXPECT_EQ(screen_once(1).digests, first);
  const bool has_fp8 = gpu::attribute(device, cudaDevAttrComputeCapabilityMajor) >= 9;
  for (std::size_t unit = 0; unit < unit_count; ++unit) {
    if (static_cast<Unit>(unit) == Unit::tensor_fp8 && !has_fp8) continue;
    EXPECT_NE(first.at(unit), other.at(unit)) << unit_names.at(unit);
  }
}

TEST_F(Screen, NamesTheSmAndTheUnitOfOneFlippedBit) {
  const SmVerdict healthy = screen_once(1);
  for (std::size_t unit = 0; unit < unit_count; ++unit) {
    if (healthy.digests.at(unit) == 0) continue;
    const int sm = healthy.reached.at(unit * (healthy.reached.size() - 1) / (unit_count - 1));
    EXPECT_EQ(screen_once(1, {static_cast<Unit>(unit), sm}).wrong,
              fmt::format("SM {} gives wrong results in {}", sm, unit_names.at(unit)));
  }
}

TEST_F(Screen, ReachesEverySmBesideAnotherStreamsProducts) {
  const gpu::Stream other{device};
  suites::CheckedGemm product{other, suites::Precision::bf16, 4096, 1};
  SmScreen screen{stream()};
  for (std::uint64_t seed = 0; seed < 5; ++seed) {
    for (int queued = 0; queued < 50; ++queued) product.enqueue();
    screen.begin(seed, 256);
    const SmVerdict verdict = screen.end();
    EXPECT_EQ(verdict.wrong, "");
    EXPECT_EQ(verdict.reached.size(), screen.sm_count());
    product.check();
  }
}

TEST_F(Screen, FindsOneFlippedBitAnywhereInMemoryAndNoOther) {
  for (const auto& patterns : {patterns_to_time_writes, patterns_to_time_reads}) {
    for (const auto& [name, pattern] : patterns) {
      for (const std::size_t words : {2UL, 510UL, 514UL, 100'002UL}) {
        EXPECT_EQ(write_and_check(words, pattern, pattern).count, 0U) << name;
        const WrongWords wrong = write_and_check(words, pattern, pattern, words - 1);
        EXPECT_EQ(std::tuple(wrong.count, wrong.first_bit, wrong.bits), std::tuple(1U, 64 * (words - 1), 1U))
            << name;
      }
    }
  }
}

TEST_F(Screen, CountsTheWordsOfAStuckDataLine) {
  const WrongWords wrong = write_and_check(5000, {.mask = 1ULL << 40U}, {});
  EXPECT_EQ(std::tuple(wrong.count, wrong.first_bit, wrong.bits), std::tuple(5000U, 40U, 1ULL << 40U));
}

}  // namespace
}  // namespace shakedown::screen
