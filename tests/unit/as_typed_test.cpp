#include <fmt/core.h>
#include <gtest/gtest.h>

#include <random>

#include "core/error.hpp"
#include "core/spelling.hpp"
#include "core/units.hpp"
#include "fleet_builder.hpp"
#include "plan/name_filter.hpp"
#include "plan/nvbandwidth_names.hpp"
#include "plan/planner.hpp"
#include "suites/list.hpp"

namespace shakedown {
namespace {

TEST(Times, MayHaveSeveralUnitsOrBeWrittenAsSlurmDoes) {
  for (const auto& [text, seconds] : {std::pair{"1h30m", 5400.0},
                                      {"1H30MIN", 5400.0},
                                      {"1m500ms", 60.5},
                                      {"8:00:00", 28800.0},
                                      {"48:00:00", 172800.0},
                                      {"1-00:00:00", 86400.0},
                                      {"1-12", 129600.0},
                                      {"0-8:30", 30600.0}})
    EXPECT_EQ(parse_time(text).count(), seconds) << text;
}

TEST(Times, AreRefusedWhereTheyCouldMeanTwoThings) {
  for (const char* text : {"", "8:00", "1h30", "30m1h", "1m1min", "h", "1h 30m", "1:2:3:4", "1-2-3", "1-",
                           "-1:00:00", "8::00", "8:00:00s", "1h:30m", "1e1:00:00", "0:00:00", "31-00:00:00"})
    EXPECT_THROW(parse_time(text), UsageError) << text;
}

TEST(Times, MeanTheSameInEverySpelling) {
  std::mt19937 random{18};
  for (int trial = 0; trial < 1000; ++trial) {
    const auto all = 1 + random() % (30UL * 86400);
    const auto days = all / 86400;
    const auto hours = all / 3600 % 24;
    const std::string clock = fmt::format("{:02}:{:02}", all / 60 % 60, all % 60);
    for (const std::string& text :
         {fmt::format("{}s", all), fmt::format("{}d{}h{}m{}s", days, hours, all / 60 % 60, all % 60),
          fmt::format("{}-{:02}:{}", days, hours, clock), fmt::format("{}:{}", all / 3600, clock)})
      ASSERT_EQ(parse_time(text).count(), static_cast<double>(all)) << text;
  }
}

TEST(Spelling, GivesTheNearestWordOnlyIfOneIsNear) {
  const std::vector<std::string> known{"plan", "run", "report", "import", "compare", "signoff"};
  for (const auto& [typed, meant] : {std::pair{"rnu", "run"},
                                     {"RUN", "run"},
                                     {"reprot", "report"},
                                     {"comp", "compare"},
                                     {"sign-off", "signoff"}})
    EXPECT_EQ(nearest_word(typed, known), meant) << typed;
  for (const char* typed : {"", "*", "benchmark"})
    EXPECT_EQ(nearest_word(typed, known), std::nullopt) << typed;
}

TEST(NvbandwidthNames, EachGetAFilterThatMatchesOurTestOfThatPath) {
  fleets::Fleet fleet{1, 2, {"copy"}};
  for (const auto& [theirs, ours] :
       {std::pair{"host_to_device_memcpy_ce", "cpu_to_gpu0_by_dma_under_numa0"},
        {"device_to_host_memcpy_sm", "gpu0_to_cpu_by_sm_under_numa0"},
        {"device_to_host_bidirectional_memcpy_ce", "cpu_and_gpu0_by_dma_under_numa0"},
        {"device_to_device_memcpy_read_ce", "gpu0_to_gpu1_read_by_dma"},
        {"device_to_device_bidirectional_memcpy_write_sm", "gpu0_and_gpu1_write_by_sm"},
        {"device_to_device_latency_sm", "gpu0_to_gpu1_latency"},
        {"device_local_copy", "gpu0_to_gpu0_by_dma"},
        {"host_device_latency_sm", "gpu0_to_cpu_latency_under_numa0"},
        {"host_to_all_memcpy_ce", "cpu_to_gpu_all_by_dma"},
        {"all_to_host_memcpy_sm", "gpu_all_to_cpu_by_sm"},
        {"one_to_all_write_sm", "gpu0_to_gpu_all_write_by_sm"},
        {"all_to_one_write_ce", "gpu_all_to_gpu0_write_by_dma"}}) {
    EXPECT_THROW(plan::NameFilter{theirs}, UsageError) << theirs;
    fleet.options.filter = plan::filter_for_nvbandwidth_name(theirs).value_or("none");
    const auto suites = plan::select_suites(suites::all(), fleet.options);
    std::set<std::string> names;
    for (const Step& step : plan::plan_steps(suites, fleet.inventory, fleet.options)) {
      for (const Task& task : step) names.insert(task.test->name);
    }
    EXPECT_TRUE(names.contains(ours)) << theirs;
    // At most one for each of two GPUs and two NUMA nodes.
    EXPECT_LE(names.size(), 4U) << theirs;
  }
}

TEST(NvbandwidthNames, DoNotSpoilAFilterThatAlsoNamesOurTests) {
  EXPECT_TRUE(plan::NameFilter{"host_to_device_memcpy_ce|bf16"}.matches("bf16_on_gpu0"));
  EXPECT_TRUE(plan::NameFilter{""}.matches("bf16_on_gpu0"));
}

}  // namespace
}  // namespace shakedown
