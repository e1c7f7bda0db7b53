#include <gtest/gtest.h>

#include <array>
#include <random>

#include "core/error.hpp"
#include "judge/judge.hpp"
#include "model/nccl_adapters.hpp"
#include "plan/placement.hpp"
#include "plan/planner.hpp"
#include "suites/copy/copy.hpp"
#include "suites/fabric/fabric.hpp"

namespace shakedown {
namespace {

std::vector<RankReport> reports_of(int hosts, int gpus) {
  Host machine{.numa_nodes = {{.cores = {{0}, {1}}, .holds_host_memory = true}}};
  for (int index = 0; index < gpus; ++index) {
    machine.unseen_gpus.push_back(
        {{.index = index, .pci = "0000:0" + std::to_string(index) + ":00.0", .numa = 0}});
  }
  return plan::imagine_reports(machine, {}, hosts, 1);
}

Inventory fleet_of(int hosts, int gpus) {
  std::vector<Finding> notes;
  return plan::place(reports_of(hosts, gpus), {}, notes);
}

// Plans a suite and gives each task, retests too, the value that `speed` says.
template <typename Speed>
std::vector<Finding> failures_of(const Inventory& inventory, const Suite& suite, const Options& options,
                                 Speed speed) {
  Run run{.inventory = inventory, .took = Seconds{1}};
  for (auto steps = plan::plan_steps({&suite, 1}, inventory, options); !steps.empty();
       steps = judge::plan_retests(run)) {
    for (const Step& step : steps) {
      for (const Task& task : step) {
        run.tasks.push_back(task);
        run.results.push_back({.status = Status::measured, .value = speed(task)});
      }
    }
  }
  std::vector<Finding> findings = judge::judge(run).findings;
  std::erase_if(findings, [](const Finding& finding) { return finding.severity != Severity::fail; });
  return findings;
}

TEST(Placement, RefusesRanksOfDifferentVersions) {
  std::vector<RankReport> reports = reports_of(2, 1);
  reports[1].version = "other";
  std::vector<Finding> notes;
  EXPECT_THROW(plan::place(reports, {}, notes), UsageError);
}

bool is_barred(const std::string& device, const std::string& list) {
  return is_barred_from_nccl({{}, device, true}, {{"NCCL_IB_HCA", list}});
}

TEST(NcclAdapters, AreMatchedAsNcclMatchesThem) {
  for (const char* list :
       {"", "mlx5", "mlx5_1", "=mlx5_10", "mlx5_0,,mlx5_10:1", "mlx5_10:", "^=mlx5_1", "^mlx5_10:2"})
    EXPECT_FALSE(is_barred("mlx5_10", list)) << list;
  for (const char* list :
       {"mlx4", "=mlx5_1", "mlx5_10:2", "^mlx5_1", "^=mlx5_0,mlx5_10:1", "mlx5_0, mlx5_10", "^"})
    EXPECT_TRUE(is_barred("mlx5_10", list)) << list;
  EXPECT_FALSE(is_barred_from_nccl({{}, "eth0", false}, {{"NCCL_IB_HCA", "mlx5"}}));
}

TEST(NcclAdapters, ACaretInvertsAnyList) {
  std::mt19937 random{7};
  constexpr std::array pieces{"mlx5", "_1", "0", ",", ":", ":1", ":2", "=", " "};
  for (int trial = 0; trial < 2000; ++trial) {
    std::string list;
    for (auto count = random() % 8; count > 0; --count) list += pieces.at(random() % pieces.size());
    EXPECT_NE(is_barred("mlx5_10", list), is_barred("mlx5_10", "^" + list)) << list;
  }
}

Host host_with_two_adapters(int gpus, const std::string& allowed, std::vector<Finding>& notes) {
  std::vector<RankReport> reports = reports_of(1, gpus);
  reports[0].machine.value().nics = {{{.index = 0, .pci = "0000:10:00.0"}, "mlx5_0", true, true},
                                     {{.index = 1, .pci = "0000:11:00.0"}, "mlx5_1", true, true}};
  reports[0].settings["NCCL_IB_HCA"] = allowed;
  return plan::place(reports, {}, notes).hosts.front();
}

TEST(Placement, GivesAGpuTheAdapterThatNcclMayUseAmongEquallyNearOnes) {
  std::vector<Finding> notes;
  EXPECT_EQ(host_with_two_adapters(1, "mlx5", notes).gpus[0].nic, 0);
  EXPECT_EQ(host_with_two_adapters(1, "^mlx5_0", notes).gpus[0].nic, 1);
  EXPECT_TRUE(notes.empty());
}

TEST(Placement, NamesABarredAdapterWhenGpusMustShareAnother) {
  std::vector<Finding> notes;
  host_with_two_adapters(2, "mlx5_0", notes);
  ASSERT_EQ(notes.size(), 1U);
  EXPECT_TRUE(notes[0].message.starts_with("NCCL_IB_HCA leaves mlx5_1 untested")) << notes[0].message;
}

TEST(Judge, DoesNotFailAOneLinkPairBesideTwoLinkPairs) {
  Inventory inventory = fleet_of(1, 8);
  const auto links = [](int from, int to) { return (from + to) % 3 == 0 ? 1 : 2; };
  for (Gpu& gpu : inventory.hosts[0].gpus) {
    for (PeerLink& link : gpu.peers) link.kind = "nvlink" + std::to_string(links(gpu.index, link.gpu));
  }
  const auto speed = [&](const Task& task) { return 19.0 * links(task.test->gpus[0], task.test->gpus[1]); };
  EXPECT_TRUE(
      failures_of(inventory, suites::copy_suite(), {.filter = "^gpu[0-9]_to_gpu[0-9]_write"}, speed).empty());
}

TEST(Judge, NamesSlowHostsAndPathsInAnyFleet) {
  std::mt19937 random{1};
  for (int round = 0; round < 150; ++round) {
    const std::size_t hosts = 3 + random() % 12;
    const std::size_t bad = random() % hosts;
    const std::size_t other = (bad + 1 + random() % (hosts - 1)) % hosts;
    const bool is_path = round % 3 == 0;
    const bool two_hosts = round % 3 == 1 && hosts >= 6;
    const Options options{.profile = is_path || round % 2 == 0 ? Profile::full : Profile::quick,
                          .filter = "bandwidth",
                          .host_only = true};
    const auto speed = [&](const Task& task) {
      const auto has = [&](std::size_t host) { return task.hosts[0] == host || task.hosts[1] == host; };
      const bool slow = is_path ? has(bad) && has(other) : has(bad) || (two_hosts && has(other));
      return std::normal_distribution<double>{slow ? 40.0 : 50.0, 0.2}(random);
    };
    std::set<std::pair<std::size_t, std::optional<std::size_t>>> found;
    for (const Finding& finding :
         failures_of(fleet_of(static_cast<int>(hosts), 0), suites::network_suite(), options, speed)) {
      found.emplace(finding.host.value(), finding.peer);
    }
    decltype(found) expected{{bad, std::nullopt}};
    if (two_hosts) expected.emplace(other, std::nullopt);
    if (is_path) expected = {{std::min(bad, other), std::max(bad, other)}};
    EXPECT_EQ(found, expected) << "round " << round << ", " << hosts << " hosts";
  }
}

TEST(Judge, NeverPassesARunWithNothingMeasured) {
  shakedown::Run run{.took = Seconds{1}};
  EXPECT_EQ(judge::judge(run).verdict, Verdict::incomplete);
  run.inventory = fleet_of(1, 1);
  EXPECT_EQ(judge::judge(run).verdict, Verdict::incomplete);
}

}  // namespace
}  // namespace shakedown
