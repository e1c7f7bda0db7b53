#include "import_logs.hpp"

namespace shakedown::logs {
namespace {

using Names = std::vector<std::string>;

const std::string multinode_opening = R"(nvbandwidth Version: v0.8
Process 0 (ash): device 0: Test GPU (00000008:01:00)
Process 1 (elm): device 0: Test GPU (00000008:01:00)
Process 2 (oak): device 0: Test GPU (00000008:01:00)
Running multinode_device_to_device_memcpy_read_ce.
)";

std::string error_on(const std::string& host, const std::string& error = "operation not permitted") {
  return "[CUDA_ERROR] " + error + " in expression f(x) on " + host + ", rank = 1 in g() : a.cpp:70\n";
}

// For each task with this status, its hosts.
std::vector<Names> hosts_with(const shakedown::Run& run, Status status) {
  std::vector<Names> all;
  for (std::size_t task = 0; task < run.tasks.size(); ++task) {
    if (run.results[task].status != status) continue;
    all.emplace_back();
    for (const std::size_t host : run.tasks[task].hosts) all.back().push_back(run.inventory.hosts[host].name);
  }
  return all;
}

TEST(ImportNvbandwidth, AMultinodeErrorFailsTheHostsThatReportItAndLeavesTheRestUnchecked) {
  const auto one = imported(multinode_opening + error_on("elm"));
  EXPECT_EQ(hosts_with(one, Status::failed), std::vector<Names>{{"elm"}});
  EXPECT_EQ(hosts_with(one, Status::not_run), (std::vector<Names>{Names{"ash", "oak"}}));
  const auto two = imported(multinode_opening + error_on("elm") + error_on("oak") + error_on("elm"));
  EXPECT_EQ(hosts_with(two, Status::failed), (std::vector<Names>{Names{"elm"}, Names{"oak"}}));
  EXPECT_EQ(hosts_with(two, Status::not_run), std::vector<Names>{{"ash"}});
}

TEST(ImportNvbandwidth, WhatSinglesOutNoHostIsOnAllOfThem) {
  const std::vector<Names> all{Names{"ash", "elm", "oak"}};
  for (const std::string& lines : {error_on("ash") + error_on("elm") + error_on("oak"),
                                   " Invalid value when checking the pattern at 0x1\n" + error_on("elm")}) {
    EXPECT_EQ(hosts_with(imported(multinode_opening + lines), Status::failed), all) << lines;
  }
  EXPECT_EQ(hosts_with(imported(multinode_opening), Status::not_run), all);
}

TEST(ImportNvbandwidth, AWrongSetUpIsNoFault) {
  const auto run = imported(multinode_opening + error_on("elm", "out of memory"));
  EXPECT_EQ(count_with(run, Status::not_run), std::ssize(run.results));
  EXPECT_EQ(notes_on(run, "stop other jobs").size(), 1U);
}

TEST(ImportNvbandwidth, ARankOnAnUnknownHostDoesNotCountAgainstAKnownOne) {
  const auto run = imported(R"json({
"nvbandwidth": {"GPU Device list": ["0: Test GPU (00000000:1b:00): (oak)"], "testcases": [
  {"name": "multinode_device_to_device_all_to_one_write_sm", "bandwidth_matrix": [["700", "70"]]}]}})json");
  EXPECT_EQ(hosts_with(run, Status::measured), (std::vector<Names>{Names{"oak"}, Names{"oak-partners"}}));
  EXPECT_EQ(notes_on(run, "which host").size(), 1U);
}

std::string tail_from(const std::string& start) {
  return nvbandwidth_log.substr(nvbandwidth_log.find(start));
}

TEST(ImportNvbandwidth, ReadsAMatrixWhoseNameIsOnlyInItsSum) {
  const Figures latencies{{"fallback device_to_device_latency_sm_gpu0_gpu1", 801.5},
                          {"fallback device_to_device_latency_sm_gpu1_gpu0", 802.5}};
  for (const char* start : {"Device to Device Latency", " 0       N/A"}) {
    const auto run = imported(tail_from(start));
    EXPECT_EQ(figures_of(run), latencies);
    EXPECT_EQ(run.tasks[0].test->unit, "ns");
    EXPECT_EQ(run.results.size(), 2U);
  }
  EXPECT_EQ(figures_of(imported(tail_from("memcpy CE CPU"))).size(), 4U);
  const auto half =
      imported("0 N/A 48.00\n1 47.00 N/A\n\nSUM device_to_device_bidirectional_memcpy_read_ce_read2 95.00\n");
  EXPECT_EQ(half.tasks.at(0).test->metric, "nvbandwidth/device_to_device_bidirectional_memcpy_read_ce_read2");
}

TEST(ImportNvbandwidth, SaysSoWhenATailStartsInsideAMatrix) {
  const auto run = imported(tail_from(" 1    802.50"));
  EXPECT_EQ(figures_of(run), (Figures{{"fallback device_to_device_latency_sm_gpu1_gpu0", 802.5}}));
  EXPECT_EQ(notes_on(run, "middle of a matrix").size(), 1U);
}

TEST(ImportNvbandwidth, KeepsWhatIsLeftOfAHeader) {
  const auto run = imported(tail_from("oak"));
  EXPECT_EQ(figures_of(run), figures_of(imported(nvbandwidth_log)));
  const std::vector<Gpu> gpus = imported(tail_from("Device 1:")).inventory.hosts.at(0).gpus;
  EXPECT_EQ(gpus.at(0).pci, "");
  EXPECT_EQ(gpus.at(1).pci, "0000:43:00.0");
  EXPECT_EQ(hosts_with(imported(error_on("elm")), Status::failed), std::vector<Names>{{"elm"}});
}

TEST(ImportNvbandwidth, ATailFromAnyByteGivesOnlyTrueFigures) {
  const std::string log = replaced(nvbandwidth_log, "oak\n", "");
  const Figures whole = figures_of(imported(log));
  for (std::size_t start = 0; start <= log.find(" 1    802.50"); ++start) {
    const Figures figures = figures_of(imported(log.substr(start)));
    ASSERT_TRUE(std::ranges::includes(whole, figures)) << log.substr(start);
    ASSERT_TRUE(figures.contains("fallback device_to_device_latency_sm_gpu1_gpu0")) << log.substr(start);
  }
}

}  // namespace
}  // namespace shakedown::logs
