#include "report/compare.hpp"

#include <gtest/gtest.h>

#include "report/exports_common.hpp"

namespace shakedown::report {
namespace {

// Hosts of one GPU, each with one copy at 50 GB/s.
JudgedRun fleet(const std::vector<std::string>& names = {"a", "b"},
                shakedown::Test test = {.tolerance = Tolerance::link}) {
  test.suite = "copy";
  test.name = "in";
  if (test.metric.empty()) test.metric = "copy/cpu_to_gpu/dma/local";
  JudgedRun judged;
  for (const std::string& name : names) {
    Gpu gpu;
    gpu.pci = "0000:1b:00.0";
    gpu.uuid = "GPU-" + name;
    judged.run.tasks.push_back(
        {.test = std::make_shared<const shakedown::Test>(test), .hosts = {judged.run.tasks.size()}});
    judged.run.inventory.hosts.push_back({.name = name, .gpus = {gpu}});
    judged.run.results.push_back({.status = Status::measured, .value = 50});
  }
  return judged;
}

JudgedRun with_value(JudgedRun judged, double value) {
  judged.run.results[0].value = value;
  return judged;
}

JudgedRun with_finding(JudgedRun judged, Severity severity) {
  judged.judgement.findings.push_back(
      {.severity = severity, .kind = Kind::slow, .host = 0, .part = "gpu0", .results = {0}});
  return judged;
}

TEST(Compare, OnlyAChangeBeyondTheToleranceCounts) {
  EXPECT_EQ(compare(fleet(), with_value(fleet(), 48)).verdict(), Verdict::pass);
  EXPECT_EQ(compare(fleet(), with_value(fleet(), 47)).verdict(), Verdict::fail);
  const Comparison better = compare(fleet(), with_value(fleet(), 60));
  EXPECT_EQ(better.verdict(), Verdict::pass);
  EXPECT_NEAR(better.faster.at(0).gain, 0.2, 1e-9);
}

TEST(Compare, EachKindOfResultHasTheJudgesLimit) {
  for (const auto& [metric, limit] : {std::pair{"copy/cpu_to_gpu/dma/local", 0.05},
                                      {"copy/cpu_to_gpu/sm/local", 0.15},
                                      {"rails/sendrecv", 0.15}}) {
    const JudgedRun before = fleet({"a"}, {.metric = metric, .tolerance = Tolerance::link});
    EXPECT_EQ(compare(before, with_value(before, 50 * (1.01 - limit))).verdict(), Verdict::pass) << metric;
    EXPECT_EQ(compare(before, with_value(before, 50 * (0.99 - limit))).verdict(), Verdict::fail) << metric;
  }
}

TEST(Compare, AChangeWithinTheSamplesNoiseDoesNotCount) {
  JudgedRun noisy = with_value(fleet(), 45);
  noisy.run.results[0].samples_s = {0.8F, 0.9F, 1, 1.1F, 1.2F};
  EXPECT_EQ(compare(fleet(), noisy).verdict(), Verdict::pass);
  noisy.run.results[0].samples_s = {1, 1, 1, 1, 9};
  EXPECT_EQ(compare(fleet(), noisy).verdict(), Verdict::fail);
}

TEST(Compare, AHigherLatencyIsSlower) {
  const JudgedRun latency = fleet({"a"}, {.lower_is_better = true, .tolerance = Tolerance::link});
  EXPECT_EQ(compare(latency, with_value(latency, 100)).slower.at(0).gain, -0.5);
}

TEST(Compare, MatchesHostsByNameWhateverTheirOrder) {
  JudgedRun turned = fleet({"b", "a"});
  turned.run.results[1].value = 20;
  const Comparison comparison = compare(with_value(fleet(), 20), turned);
  EXPECT_EQ(comparison.compared, 2U);
  EXPECT_TRUE(comparison.slower.empty() && comparison.faster.empty() && comparison.parts.empty());
}

TEST(Compare, OtherHostsAreComparedByTheirMedian) {
  const Comparison comparison = compare(fleet(), with_value(fleet({"c"}), 25));
  EXPECT_EQ(comparison.verdict(), Verdict::fail);
  EXPECT_EQ(comparison.only_old.at(0), "2 hosts: a, b");
  EXPECT_EQ(comparison.only_new.at(0), "1 host: c");
}

TEST(Compare, ALostResultIsNeverAPass) {
  JudgedRun after = fleet();
  after.run.results[0] = {.status = Status::not_run, .reason = "killed"};
  EXPECT_EQ(compare(fleet(), after).verdict(), Verdict::incomplete);
  after.run.results[0] = {.status = Status::failed, .fault = Kind::crash};
  EXPECT_EQ(compare(fleet(), after).verdict(), Verdict::fail);
}

TEST(Compare, RunsOfOtherSizesHaveNothingInCommon) {
  const Comparison comparison =
      compare(fleet({"a"}, {.tolerance = Tolerance::link, .bytes = GiB}),
              with_value(fleet({"a"}, {.tolerance = Tolerance::link, .bytes = KiB}), 1));
  EXPECT_EQ(comparison.verdict(), Verdict::incomplete);
  EXPECT_EQ(comparison.not_comparable.at(0), "copy in on a: the size was 1GiB and is 1KiB");
}

TEST(Compare, ProductsOfOtherSidesHaveNothingInCommon) {
  const auto product = [](const char* like) {
    return fleet({"a"}, {.metric = like, .resource = Resource::compute, .tolerance = Tolerance::compute});
  };
  EXPECT_EQ(compare(product("gemm/fp16/8192"), product("gemm/fp16/8192")).verdict(), Verdict::pass);
  EXPECT_EQ(compare(product("gemm/fp16/512"), product("gemm/fp16/8192")).verdict(), Verdict::incomplete);
}

TEST(Compare, RunsOnOtherInputsHaveNothingInCommonOnAnyHosts) {
  const auto on = [](const std::string& input, const std::vector<std::string>& hosts) {
    JudgedRun judged = fleet(hosts);
    for (Result& result : judged.run.results)
      result.details = JsonText::from_text(R"({"input":")" + input + "\"}");
    return judged;
  };
  for (const std::vector<std::string>& hosts : {std::vector<std::string>{"a", "b"}, {"c"}}) {
    EXPECT_EQ(compare(on("x", {"a", "b"}), on("x", hosts)).verdict(), Verdict::pass);
    EXPECT_EQ(compare(on("x", {"a", "b"}), on("y", hosts)).verdict(), Verdict::incomplete);
  }
}

TEST(Compare, SuperBenchsDoubledLocalCopyIsNoRegression) {
  JudgedRun doubled = with_value(fleet(), 100);
  doubled.run.results[0].details = JsonText::from_text(R"({"may_count_twice":true})");
  EXPECT_EQ(compare(doubled, fleet()).verdict(), Verdict::pass);
  EXPECT_EQ(compare(doubled, fleet()).not_comparable.size(), 1U);
  EXPECT_EQ(compare(doubled, with_value(fleet(), 75)).verdict(), Verdict::fail);
}

TEST(Compare, AFindingIsClearedOnlyByMeasuringAgain) {
  const JudgedRun before = with_finding(fleet(), Severity::fail);
  EXPECT_EQ(compare(before, fleet()).cleared.size(), 1U);
  const Comparison without_host = compare(before, fleet({"b"}));
  EXPECT_TRUE(without_host.cleared.empty());
  EXPECT_EQ(without_host.not_rechecked.size(), 1U);
}

TEST(Compare, OnlyASwapClearsWrongData) {
  JudgedRun before = with_finding(fleet(), Severity::fail);
  before.judgement.findings[0].kind = Kind::corrupt;
  JudgedRun after = fleet();
  std::vector<Host>& hosts = after.run.inventory.hosts;
  for (const char* place : {"GPU-a is at a gpu0", "GPU-a is at b gpu0"}) {
    const Comparison unreplaced = compare(before, after);
    EXPECT_TRUE(unreplaced.cleared.empty());
    ASSERT_EQ(unreplaced.remaining.size(), 1U);
    EXPECT_TRUE(unreplaced.remaining[0].ends_with(place)) << unreplaced.remaining[0];
    std::swap(hosts[0].gpus, hosts[1].gpus);
  }
  hosts[0].gpus[0].uuid = "GPU-new";
  EXPECT_EQ(compare(before, after).cleared.size(), 1U);
}

TEST(Compare, AWarningThatBecomesAFailureIsNew) {
  const JudgedRun failing = with_finding(fleet(), Severity::fail);
  EXPECT_EQ(compare(with_finding(fleet(), Severity::warn), failing).verdict(), Verdict::fail);
  EXPECT_EQ(compare(failing, failing).remaining.size(), 1U);
}

TEST(Compare, FollowsAGpuByItsUuid) {
  JudgedRun after = fleet();
  after.run.inventory.hosts[0].gpus[0].uuid = "GPU-b";
  after.run.inventory.hosts[1].gpus.clear();
  EXPECT_EQ(compare(fleet(), after).parts,
            (std::vector<std::string>{"a gpu0: swapped GPU-a for GPU-b, which was b gpu0",
                                      "b gpu0: GPU-b is gone"}));
}

TEST(Exports, MarkupHoldsOnlyWhatXmlAllows) {
  EXPECT_EQ(markup("<a&\"'\n\x01\xff\uFFFFé>"), "&lt;a&amp;&#34;&#39;&#10;\\x01\uFFFD\uFFFDé&gt;");
}

}  // namespace
}  // namespace shakedown::report
