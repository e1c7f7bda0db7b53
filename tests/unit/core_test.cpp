#include <gtest/gtest.h>

#include <random>
#include <set>

#include "core/error.hpp"
#include "core/pattern.hpp"
#include "core/sampling.hpp"
#include "core/statistics.hpp"
#include "core/text.hpp"
#include "core/time_series.hpp"
#include "model/collectives.hpp"
#include "model/inventory.hpp"

namespace shakedown {
namespace {

TEST(Errors, SplitIntoCauseAndFixEvenIfTheCauseQuotesAFix) {
  const Error error{"cannot read 'a. Fix: b'", "check the name"};
  EXPECT_EQ(cause_in(error.what()), "cannot read 'a. Fix: b'");
  EXPECT_EQ(fix_in(error.what()), "check the name");
  EXPECT_EQ(cause_in("no advice"), "no advice");
  EXPECT_EQ(fix_in("no advice"), "");
}

TEST(Sizes, CountInPowersOf1024UnlessTheUnitSaysOtherwise) {
  EXPECT_EQ(parse_size("4096"), 4096U);
  EXPECT_EQ(parse_size("64K"), 65536U);
  EXPECT_EQ(parse_size("1MiB"), 1048576U);
  EXPECT_EQ(parse_size("2GB"), 2000000000U);
  EXPECT_EQ(parse_size("1.5g"), 1610612736U);
  EXPECT_EQ(parse_size("4294967297"), 4294967297U);
}

TEST(Sizes, RefuseAnythingElse) {
  for (const char* text :
       {"1Gx", "-1", "nan", "inf", "99999999999G", "0", "", "G", "1e3", "0x10", " 1", "1.5", "1..5K", "+1"}) {
    EXPECT_THROW(parse_size(text), UsageError) << text;
  }
}

TEST(Sizes, ReadBackWhatTheyPrint) {
  std::mt19937_64 random{1};
  for (int round = 0; round < 2000; ++round) {
    const Bytes size = (random() % 1000 + 1) << (random() % 31);
    EXPECT_EQ(parse_size(format_size(size)), size);
  }
}

TEST(Sweeps, ReadTheStepAsASizeToo) {
  EXPECT_EQ(parse_sizes("64M:70M:2M"), (std::vector{64 * MiB, 66 * MiB, 68 * MiB, 70 * MiB}));
  EXPECT_EQ(parse_sizes("1K:20K:x4"), (std::vector{KiB, 4 * KiB, 16 * KiB}));
  for (const char* text : {"64M:70M:0", "1:2", "2M:1M:1", "1:1G:1", "1:4:x1", "1:4:x"})
    EXPECT_THROW(parse_sizes(text), UsageError) << text;
}

TEST(Times, NeedAUnit) {
  EXPECT_EQ(parse_time("8h").count(), 28800);
  EXPECT_EQ(parse_time("1.5m").count(), 90);
  EXPECT_EQ(parse_time("500ms").count(), 0.5);
  for (const char* text : {"30", "0s", "-5s", "nans", "5 m", "999d"})
    EXPECT_THROW(parse_time(text), UsageError) << text;
}

TEST(Bandwidth, CountsThePayloadOnceInPowersOfTen) {
  EXPECT_EQ(gb_per_s(1'100'000'000'000, Seconds{1}), 1100);
}

TEST(Ranges, ReadBackWhatTheyPrint) {
  EXPECT_EQ(format_ranges({0, 1, 2, 3, 8}), "0-3,8");
  std::mt19937 random{2};
  for (int round = 0; round < 500; ++round) {
    std::vector<int> numbers;
    for (int number = 0; number < 40; ++number) {
      if (random() % 2 == 0) numbers.push_back(number);
    }
    EXPECT_EQ(parse_ranges(format_ranges(numbers)), numbers);
  }
  for (const char* text : {"3-1", "1,,2", "-1", "1-2-3", "0-9999999", "a"})
    EXPECT_THROW(parse_ranges(text), UsageError) << text;
}

TEST(PciAddresses, KeepDomainsOfUpTo32Bits) {
  EXPECT_EQ(normal_pci_address("00000000:5D:00.0"), "0000:5d:00.0");
  EXPECT_EQ(normal_pci_address("00010008:06:00.0"), "10008:06:00.0");
  EXPECT_EQ(normal_pci_address("5d:00.0"), std::nullopt);
  EXPECT_TRUE(pci_before("ffff:06:00.0", "10008:06:00.0"));
}

TEST(UsersText, StaysText) {
  EXPECT_EQ(printable("a\nb\x1b[2J"), "a\\nb\\x1b[2J");
  EXPECT_EQ(shell_word("it's $(x)"), "'it'\\''s $(x)'");
  EXPECT_EQ(json_string("\"\n\xff"), "\"\\\"\\n\xef\xbf\xbd\"");
}

TEST(Statistics, MatchTheTextbook) {
  const Statistics of = summarize(std::vector<double>{2, 4, 4, 4, 5, 5, 7, 9});
  EXPECT_DOUBLE_EQ(of.mean, 5);
  EXPECT_DOUBLE_EQ(of.median, 4.5);
  EXPECT_NEAR(of.deviation, 2.13809, 1e-5);
  EXPECT_NEAR(of.ci95, 1.7877, 1e-3);
  EXPECT_NEAR(robust_deviation({1, 2, 3, 4, 1000}), 1.4826, 1e-9);
}

TEST(Sampling, StopsOnceTheIntervalIsTightAndKeepsMicroseconds) {
  int calls = 0;
  const Samples samples =
      sample({.warm_ups = 2, .least = 7}, [&] { return Seconds{++calls <= 2 ? 1.0 : 3e-6}; });
  EXPECT_EQ(samples, Samples(7, Seconds{3e-6}));
}

TEST(Sampling, GoesOnWhileNoisyButNotPastItsCaps) {
  int calls = 0;
  const auto noisy = [&] { return Seconds{++calls % 2 + 1.0}; };
  EXPECT_EQ(sample({.most = 20, .time_cap = Seconds{60}}, noisy).size(), 20U);
  EXPECT_EQ(sample({.time_cap = Seconds{0}, .least_at_cap = 3}, noisy).size(), 3U);
}

TEST(Pattern, DoesNotMatchShiftedOrPoisonedData) {
  std::vector<unsigned char> bytes(4099);
  fill_on_host(bytes.data(), bytes.size(), Pattern{1});
  EXPECT_EQ(compare_on_host(bytes.data(), bytes.size(), Pattern{1}).bytes, 0U);
  EXPECT_EQ(compare_on_host(bytes.data(), bytes.size(), Pattern{1}.poison()).bytes, bytes.size());
  EXPECT_GT(compare_on_host(bytes.data() + 8, 4000, Pattern{1}).bytes, 3900U);
  bytes.back() ^= 1U;
  EXPECT_EQ(compare_on_host(bytes.data(), bytes.size(), Pattern{1}).first_offset, 4098U);
}

TEST(TimeSeries, StaysSmallOverAnyLengthAndKeepsItsMeans) {
  TimeSeries series{Seconds{2}};
  for (int second = 0; second < 72 * 3600; ++second)
    series.add(Seconds{second}, Seconds{second + 1}, second < 3600 ? 10 : 5);
  EXPECT_LE(series.means().size(), TimeSeries::most_points);
  EXPECT_EQ(series.interval().count(), 1024);
  EXPECT_EQ(series.means().front(), 10);
  EXPECT_EQ(series.means().back(), 5);
}

TEST(BusBandwidth, MayExceedTheWireAndIsZeroForOneRank) {
  EXPECT_EQ(275 * bus_factor(Collective::all_reduce, 8), 481.25);
  EXPECT_EQ(bus_factor(Collective::all_gather, 8), 7.0 / 8);
  EXPECT_EQ(bus_factor(Collective::all_reduce, 1), 0);
}

TEST(Chain, VisitsEverySlotOnce) {
  std::set<std::uint64_t> visited;
  for (std::uint64_t hop = 0, slot = 0; hop < 4096; ++hop) visited.insert(slot = next_in_chain(slot, 4096));
  EXPECT_EQ(visited.size(), 4096U);
}

}  // namespace
}  // namespace shakedown
