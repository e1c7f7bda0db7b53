// What the user reads in the terminal: the text report, the drain commands, and the findings of a run in
// progress.
#include <fmt/core.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <sstream>

#include "cli/live_findings.hpp"
#include "core/text.hpp"
#include "judged_fleet.hpp"
#include "model/virtual_machine.hpp"
#include "plan/name_filter.hpp"
#include "report/drain.hpp"
#include "report/repeat.hpp"
#include "report/text.hpp"
#include "report/text_layout.hpp"

namespace shakedown::fleets {
namespace {

using report::lines_in;

std::string text_of(const Judged& judged) {
  std::ostringstream out;
  report::write_text(out, judged.run, judged.judgement);
  return out.str();
}

std::string text_of(const Judged& judged, const std::string& host) {
  std::ostringstream out;
  report::write_host_text(out, judged.run, judged.judgement, host);
  return out.str();
}

std::string drain_of(const Judged& judged) {
  std::ostringstream out;
  report::write_drain(out, judged.run, judged.judgement);
  return out.str();
}

testing::AssertionResult has(const std::string& text, const std::string& words) {
  if (text.find(words) != std::string::npos) return testing::AssertionSuccess();
  return testing::AssertionFailure() << "no '" << words << "' in\n" << text;
}

std::string last_line_of(const std::string& text) { return std::string{split(trim(text), '\n').back()}; }

Fleet with_a_slow_host_link() {
  Fleet fleet{3, 4, {"copy"}};
  fleet.faults = {slow(through(1, 2, Resource::pcie), 0.5)};
  return fleet;
}

TEST(Terminal, APassingFleetOf1024HostsFitsOnAScreenHoweverManyWarningsItHas) {
  Judged judged{Fleet{1024, 2}};
  ASSERT_EQ(judged.judgement.verdict, Verdict::pass) << judged.text();
  EXPECT_LE(lines_in(text_of(judged)), 60U) << text_of(judged);
  for (std::size_t host = 0; host < 1024; ++host) {
    judged.judgement.findings.push_back(
        {.host = host, .part = "gpu0", .message = "odd", .fix = fmt::format("advice {}", host % 100)});
  }
  const std::string text = text_of(judged);
  EXPECT_LE(lines_in(text), 60U) << text;
  EXPECT_TRUE(has(text, fmt::format("lists all {} warnings", judged.judgement.findings.size())));
  EXPECT_TRUE(last_line_of(text).starts_with("Verdict: PASS. Hosts that pass: 1024 of 1024"));
}

TEST(Terminal, ManyFailuresAreGroupedAndARareOneIsStillShownWhole) {
  Fleet fleet{64, 2, {"copy"}, "gpu._to_gpu._by_dma|cpu_to_gpu._by_dma"};
  for (std::size_t host = 0; host < 25; ++host)
    fleet.faults.push_back(slow(through(host, 0, Resource::pcie), 0.5));
  fleet.faults.push_back(slow(through(63, 1, Resource::hbm), 0.5));
  const Judged judged{fleet};
  ASSERT_EQ(judged.failures.size(), 26U);
  const std::string text = text_of(judged);
  EXPECT_LE(lines_in(text), 60U) << text;
  EXPECT_TRUE(has(text, "24 more with the same advice: node2 gpu0, node3 gpu0"));
  EXPECT_TRUE(has(text, "FAIL node64 gpu1 [slow]: GPU memory is slow"));
  EXPECT_TRUE(has(text, "--format drain` lists all 26 failures"));
  for (const Finding& finding : judged.judgement.findings)
    EXPECT_TRUE(has(drain_of(judged), finding.message));
}

TEST(Terminal, FailuresThatFindNoRoomAreCounted) {
  Judged judged{Fleet{2, 1, {"gemm"}}};
  for (int number = 0; number < 100; ++number) {
    judged.judgement.findings.push_back(
        {.severity = Severity::fail, .host = 1, .message = "bad", .fix = fmt::format("advice {}", number)});
  }
  const std::string text = text_of(judged);
  const auto shown = std::ranges::count(split(text, '\n'), "FAIL node2 [setup]: bad");
  EXPECT_TRUE(has(text, fmt::format("FAIL {} of other kinds: node2\n", 100 - shown)));
}

TEST(Terminal, OneHostHasItsTablesAndItsOwnVerdict) {
  const Judged judged{with_a_slow_host_link()};
  EXPECT_FALSE(has(text_of(judged), "CPU to GPU, DMA (GB/s)"));
  EXPECT_TRUE(has(text_of(judged, "node1"), "CPU to GPU, DMA (GB/s)"));
  EXPECT_TRUE(last_line_of(text_of(judged, "node1"))
                  .starts_with("Verdict: PASS for node1. The run of 3 hosts fails"));
  EXPECT_TRUE(last_line_of(text_of(judged, "node2")).starts_with("Verdict: FAIL for node2."));
  EXPECT_TRUE(has(text_of(Judged{Fleet{1, 2, {"copy"}}}), "CPU to GPU, DMA (GB/s)"));
}

TEST(Terminal, ALongSvdIsNotShownAsASoak) {
  Fleet fleet{1, 1, {"arrays"}, "SVD"};
  fleet.options.profile = Profile::full;
  const Judged judged{fleet};
  EXPECT_FALSE(has(text_of(judged), " on node1"));
  EXPECT_TRUE(std::ranges::any_of(judged.judgement.not_checked, [](const NotChecked& item) {
    return item.what.starts_with("arrays/SVD/20000x1000/");
  }));
}

TEST(Terminal, AFindingIdentifiesItsPart) {
  Judged judged{with_a_slow_host_link()};
  Host& host = judged.run.inventory.hosts[1];
  host.gpus[2].facts = JsonText{Json{{"serial", "1650123"}}};
  EXPECT_TRUE(has(text_of(judged), "serial 1650123, PCI " + host.gpus[2].pci));
  judged.judgement.findings.front().part = "nic2";
  host.nics[2].device = "mlx5_2";
  EXPECT_TRUE(has(text_of(judged), "FAIL node2 nic2 (mlx5_2) [slow]"));
  EXPECT_TRUE(has(text_of(judged), "PCI " + host.nics[2].pci));
}

TEST(Terminal, AFindingQuotesThePlainLocalCopy) {
  for (unsigned seed = 1; seed <= 5; ++seed) {
    Fleet fleet = with_a_slow_host_link();
    fleet.seed = seed;
    const Judged judged{fleet};
    const shakedown::Test& test = *judged.run.tasks[judged.judgement.findings.front().results.front()].test;
    EXPECT_TRUE(test.metric.ends_with("_to_gpu/dma/local") || test.metric.ends_with("_to_cpu/dma/local"))
        << test.metric;
    EXPECT_TRUE(judged.says(test.name));
  }
}

TEST(Terminal, TheRepeatKeepsTheOptionsThatMatterAndQuotesThem) {
  Judged judged{with_a_slow_host_link()};
  judged.run.info.command =
      "shakedown run --out x --size=64M --filter . --expect " + shell_word("Bob's order.json");
  const Finding& finding = judged.judgement.findings.front();
  const auto repeat = report::repeat_of(judged.run, finding);
  ASSERT_TRUE(repeat);
  EXPECT_EQ(repeat->where, "node2");
  EXPECT_TRUE(repeat->command.starts_with("shakedown run --suite copy --filter '^"));
  EXPECT_TRUE(repeat->command.ends_with(R"($' --size 64M --expect 'Bob'\''s order.json' --partial)"));
  const plan::NameFilter filter{std::string{split(repeat->command, '\'')[1]}};
  EXPECT_TRUE(filter.matches(judged.run.tasks[finding.results.front()].test->name));
  judged.run.info.source = Source::imported;
  EXPECT_FALSE(report::repeat_of(judged.run, finding));
}

TEST(Terminal, TheRepeatOfATestBetweenHostsPlansThatTestOnThemAlone) {
  const Judged judged{Fleet{5, 2, {"nccl", "rails", "network", "rdma"}}};
  std::set<std::string> tried;
  for (std::size_t index = 0; index < judged.run.tasks.size(); ++index) {
    const Task& task = judged.run.tasks[index];
    if (task.hosts.size() != 2 || !tried.insert(task.test->metric).second) continue;
    const auto repeat = report::repeat_of(judged.run, {.kind = Kind::slow, .results = {index}});
    EXPECT_TRUE(repeat->command.starts_with("shakedown-mpirun --host node")) << repeat->command;
    const Fleet pair{2, 2, {task.test->suite}, std::string{split(repeat->command, '\'')[1]}};
    EXPECT_EQ(pair.run().tasks.front().test->unit, task.test->unit) << repeat->command;
  }
  EXPECT_GE(tried.size(), 6U);
}

TEST(Terminal, DrainGivesAllOfAHostsFaultsInOneCommand) {
  Fleet fleet = with_a_slow_host_link();
  fleet.faults.push_back(slow(through(1, 0, Resource::hbm), 0.5));
  const std::string drain = drain_of(Judged{fleet});
  EXPECT_EQ(drain.find("scontrol"), drain.rfind("scontrol"));
  for (const char* fault : {"gpu0 slow: GPU memory", "gpu2 slow: host copies"})
    EXPECT_TRUE(has(last_line_of(drain), fault));
}

TEST(OneHost, ShowsCountsWithoutDecimalsAndCountsASuitesUncheckedMetrics) {
  const std::string text = text_of(Judged{Fleet{1, 1, {"screen", "events"}}});
  EXPECT_TRUE(has(text, " 132\n"));
  EXPECT_TRUE(has(text, "14 kinds of events test"));
}

TEST(Advice, ASlowHostLinkOfAVirtualMachineMayBeANeighboursLoadAndStillFails) {
  Fleet fleet = with_a_slow_host_link();
  EXPECT_FALSE(Judged{fleet}.says("neighbour's load"));
  fleet.inventory.hosts[0].versions[hypervisor_key] = "QEMU";
  fleet.inventory.hosts[1].versions[hypervisor_key] = "Amazon EC2";
  const Judged judged{fleet};
  EXPECT_TRUE(judged.says("neighbour's load"));
  EXPECT_EQ(judged.failures, Places{"node2 gpu2 slow"});
  EXPECT_EQ(judged.warnings, Places{});
  fleet.faults = {slow(through(1, 2, Resource::hbm), 0.5)};
  EXPECT_FALSE(Judged{fleet}.says("neighbour's load"));
}

TEST(Advice, NeverNamesTheRiserOfAnSxmGpu) {
  const Filter link = through(1, 2, Resource::pcie);
  Fleet fleet = with_a_slow_host_link();
  EXPECT_FALSE(Judged{fleet}.says("riser"));
  fleet.faults = {slow([&](const Task& task) { return link(task) && !task.retest_of; }, 0.5)};
  const Judged flaky{fleet};
  EXPECT_TRUE(flaky.warnings.contains("node2 gpu2 flaky"));
  EXPECT_FALSE(flaky.says("riser"));
}

std::string told_during(const Fleet& fleet) {
  const Run run = fleet.run();
  cli::LiveFindings live;
  std::string told;
  for (std::size_t task = 0; task < run.tasks.size(); ++task)
    told += live.news_in(run, task, run.results[task]);
  return told;
}

TEST(LiveFindings, TellEachFaultOnce) {
  Fleet fleet{3, 2, {"gemm"}};
  EXPECT_EQ(told_during(fleet), "");
  fleet.faults = {broken(through(1, 0, Resource::compute), Kind::corrupt),
                  broken(through(2, 1, Resource::compute), Kind::hang)};
  const std::string told = told_during(fleet);
  EXPECT_EQ(lines_in(told), 2U) << told;
  EXPECT_TRUE(has(told, "Found so far: FAIL node2 gpu0: wrong data in "));
  EXPECT_TRUE(has(told, "Found so far: FAIL node3 gpu1: a hang in "));
}

TEST(LiveFindings, BlameNeitherHostOfAPair) {
  Fleet fleet{2, 2, {"network"}};
  fleet.faults = {broken(between(0, 1), Kind::crash)};
  EXPECT_TRUE(told_during(fleet).starts_with("Found so far: FAIL node1 or node2: a crash in mpi_"));
}

TEST(LiveFindings, DoNotBuryTheLogWhenAWholeFleetFails) {
  Fleet fleet{100, 1, {"gemm"}, "bf16"};
  fleet.faults = {broken(of_metric("gemm"), Kind::crash)};
  const std::string told = told_during(fleet);
  EXPECT_EQ(lines_in(told), 41U);
  EXPECT_EQ(last_line_of(told), "More tests have failed, which the report will list.");
}

}  // namespace
}  // namespace shakedown::fleets
