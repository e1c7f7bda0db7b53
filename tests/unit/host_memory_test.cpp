#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <random>

#include "model/suite.hpp"
#include "suites/memory/memory.hpp"
#include "suites/memory/streams.hpp"
#include "topology/describe.hpp"
#include "topology/host_buffer.hpp"
#include "topology/page_sizes.hpp"

namespace shakedown {
namespace {

using suites::memory::grain;
using topology::HostBuffer;

Host this_host() { return topology::describe(topology::cpus_and_memory()); }
int a_node() {
  const Host host = this_host();
  return std::ranges::find(host.numa_nodes, true, &NumaNode::holds_host_memory)->id;
}

TEST(HostMemory, PageSizesAreTheKernelsOrFollowFromTheBasePage) {
  EXPECT_EQ(topology::page_sizes_from(64 * KiB, "536870912\n").huge, 512 * MiB);
  EXPECT_EQ(topology::page_sizes_from(64 * KiB, "2097152").huge, 2 * MiB);
  EXPECT_EQ(topology::page_sizes_from(16 * KiB, std::nullopt).huge, 32 * MiB);
  for (const char* unusable : {"", "0", "never", "-1", "3000000", "99999999999999999999999"}) {
    EXPECT_EQ(topology::page_sizes_from(4 * KiB, unusable).huge, 2 * MiB) << unusable;
    EXPECT_EQ(topology::page_sizes_from(64 * KiB, unusable).huge, 512 * MiB) << unusable;
  }
  EXPECT_EQ(topology::read_page_sizes().base, static_cast<Bytes>(getpagesize()));
}

TEST(HostMemory, OnlyABufferThatFillsAHugePageIsAlignedToOne) {
  constexpr topology::PageSizes grace{64 * KiB, 512 * MiB};
  EXPECT_EQ(grace.alignment_for(512 * MiB), 512 * MiB);
  EXPECT_EQ(grace.alignment_for(128 * MiB), 2 * MiB);
  EXPECT_EQ(grace.alignment_for(1), 2 * MiB);
}

TEST(HostMemory, ABufferOfAnySizeIsAlignedZeroAndWritableToItsEnd) {
  const topology::PageSizes pages = topology::read_page_sizes();
  for (const Bytes size : {Bytes{1}, pages.base + 1, 2 * MiB, 2 * MiB + 1, 5 * MiB - 1}) {
    const HostBuffer buffer{size, a_node()};
    auto* bytes = buffer.data<unsigned char>();
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(bytes) % pages.alignment_for(size), 0U) << size;
    EXPECT_EQ(bytes[0] + bytes[size / 2] + bytes[size - 1]++, 0) << size;
  }
}

// Each loop gets a window in the middle of a buffer, and must leave the words around it alone.
TEST(MemorySuite, ItsLoopsAgreeWithPlainArithmeticAtEveryLength) {
  constexpr std::size_t room = 64 * grain;
  const HostBuffer buffer{3 * room * sizeof(double), a_node()};
  std::mt19937_64 random{5};
  for (std::size_t count = 0; count <= room - 2 * grain; count += grain) {
    auto* words = buffer.data<std::uint64_t>();
    std::generate_n(words, room, std::ref(random));
    std::vector<std::uint64_t> expected{words, words + room};
    EXPECT_EQ(suites::memory::read_stream(words + grain, count),
              std::accumulate(words + grain, words + grain + count, std::uint64_t{0}));

    const std::uint64_t first = random();
    const std::uint64_t step = random();
    suites::memory::write_stream(words + grain, count, first, step);
    for (std::size_t at = 0; at < count; ++at) expected[grain + at] = first + at * step;
    ASSERT_TRUE(std::equal(expected.begin(), expected.end(), words)) << count;

    auto* out = buffer.data<double>();
    std::generate_n(out, 3 * room, [&] { return static_cast<double>(random() % 2001) - 1000; });
    std::vector<double> sums{out, out + 3 * room};
    suites::memory::triad_stream(out + grain, out + room, out + 2 * room, 7, count);
    for (std::size_t at = 0; at < count; ++at) sums[grain + at] = sums[room + at] + 7 * sums[2 * room + at];
    ASSERT_TRUE(std::equal(sums.begin(), sums.end(), out)) << count;
  }
}

TEST(MemorySuite, EachOfItsTestsChecksItsDataAndGivesAFigure) {
  const Host host = this_host();
  const Options options{.sizes = {MiB}};
  const Suite suite = suites::memory_suite();
  const std::vector<Round> rounds = suite.plan_host(host, options);
  ASSERT_GE(rounds.size(), 4U);
  const std::string input;
  Cache cache;
  for (std::size_t round = 0; round < 4; ++round) {
    const shakedown::Test& test = rounds[round].front();
    Binding binding = host.binding_on(test.cpu_numa.value_or(0));
    binding.cores.resize(1);
    TaskContext context{.test = test,
                        .options = options,
                        .host = host,
                        .binding = binding,
                        .input = input,
                        .cache = cache,
                        .start_together = [] {}};
    EXPECT_GT(suite.measure_on_cpu(context).value, 0) << test.name;
  }
}

}  // namespace
}  // namespace shakedown
