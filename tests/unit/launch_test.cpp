#include <gtest/gtest.h>
#include <sys/resource.h>

#include <cstdlib>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <thread>

#include "core/fiber.hpp"
#include "model/readings.hpp"
#include "model/serialize.hpp"
#include "plan/ordered_host.hpp"
#include "plan/placement.hpp"
#include "plan/planner.hpp"
#include "run/busy_gpus.hpp"
#include "run/mpi_setup.hpp"
#include "suites/list.hpp"

namespace shakedown::run {
namespace {

TEST(Fiber, TakesTurnsWithItsCallerOnOneThread) {
  std::string trace;
  std::thread::id ran_on;
  Fiber fiber{[&] {
    trace += 'a';
    fiber.pause();
    trace += 'c';
    ran_on = std::this_thread::get_id();
  }};
  EXPECT_EQ(trace, "");
  fiber.resume();
  trace += 'b';
  EXPECT_FALSE(fiber.finished());
  fiber.resume();
  fiber.resume();
  EXPECT_TRUE(fiber.finished());
  EXPECT_EQ(trace, "abc");
  EXPECT_EQ(ran_on, std::this_thread::get_id());
}

TEST(Fiber, PassesOnWhatItThrowsEvenWhileItsCallerHandlesAnotherError) {
  Fiber fiber{[&] {
    fiber.pause();
    throw std::range_error{"inner"};
  }};
  fiber.resume();
  try {
    throw std::logic_error{"outer"};
  } catch (const std::logic_error&) {
    EXPECT_THROW(fiber.resume(), std::range_error);
    EXPECT_THROW(throw, std::logic_error);
  }
}

TEST(MpiSetup, RaisesTheSoftLimitOnLockedMemoryToTheHardOne) {
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  limit.rlim_cur = 0;
  ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
  raise_soft_limits();
  getrlimit(RLIMIT_MEMLOCK, &limit);
  EXPECT_EQ(limit.rlim_cur, limit.rlim_max);
}

TEST(MpiSetup, KeepsCudaOutOfUcxOnlyWhileMpiStartsAndUnlessTheUserChose) {
  setenv("UCX_MODULES", "all", 1);
  { const UcxWithoutCuda starting; }
  EXPECT_STREQ(std::getenv("UCX_MODULES"), "all");
  unsetenv("UCX_MODULES");
  {
    const UcxWithoutCuda starting;
    EXPECT_TRUE(std::string_view{std::getenv("UCX_MODULES")}.starts_with("^cuda"));
  }
  EXPECT_EQ(std::getenv("UCX_MODULES"), nullptr);
}

TEST(InService, LeavesOutABusyGpuAndItsNeighbourUnderOneSwitch) {
  Inventory inventory{.hosts = {Host{}}};
  for (int index = 0; index < 4; ++index) {
    Gpu gpu{{.index = index, .bridges = {index < 2 ? "0000:10:00.0" : "0000:20:00.0"}}};
    if (index < 3) gpu.facts = encode(GpuState{.other_processes = index == 1 ? 1 : 0});
    inventory.hosts[0].gpus.push_back(gpu);
  }
  Quarantine quarantine;
  leave_busy_gpus_alone(inventory, quarantine);
  const auto reason = [&](int gpu) { return quarantine.reason_to_exclude({0, gpu_part(gpu)}, {}); };
  EXPECT_EQ(reason(0), "shares a PCIe switch with gpu1, which is in use");
  EXPECT_EQ(reason(1), "is in use by another process");
  EXPECT_EQ(reason(2) + reason(3), "");
}

std::vector<RankReport> reports_of(int hosts) {
  const plan::OrderedHost host = plan::imagine_host({.gpus = 4});
  return plan::imagine_reports(host.machine, host.probe, hosts, 1);
}

TEST(InService, StartsWithAStepOnEveryGpuAndKeepsHealthLast) {
  std::vector<Finding> notes;
  Options options{.suites = {"copy", "gemm", "health"}, .in_service = true};
  const Inventory inventory = plan::place(reports_of(1), options, notes);
  const auto steps = [&] {
    return plan::plan_steps(plan::select_suites(suites::all(), options), inventory, options);
  };
  EXPECT_EQ(steps().front().size(), 4U);
  options.suites = {"copy", "health"};
  options.filter = "gpu._to_gpu._by_dma|health";
  EXPECT_EQ(steps().front().front().test->suite, "copy");
}

TEST(SlurmNames, OneThatSeveralHostsClaimIsDropped) {
  std::vector<RankReport> reports = reports_of(3);
  for (RankReport& report : reports) report.machine.value().slurm_node = report.rank < 2 ? "first" : "own";
  std::vector<Finding> notes;
  const std::vector<Host> hosts = plan::place(reports, {}, notes).hosts;
  EXPECT_EQ(hosts[0].slurm_node + hosts[1].slurm_node, "");
  EXPECT_EQ(hosts[2].slurm_node, "own");
}

}  // namespace
}  // namespace shakedown::run
