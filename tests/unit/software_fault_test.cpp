#include <nlohmann/json.hpp>

#include "judged_fleet.hpp"
#include "model/transports.hpp"

namespace shakedown::fleets {
namespace {

constexpr double untuned = 13.1 / 46.5;

Filter nccl_on(std::size_t host) {
  return [=](const Task& task) {
    return task.test->execution == Execution::worker_per_gpu && task.hosts.size() > 1 &&
           std::ranges::count(task.hosts, host) > 0;
  };
}

TEST(SoftwareFaults, SlowRailsOnlyWarnWhereRawRdmaClearedTheNics) {
  for (const int hosts : {2, 5}) {
    Fleet fleet{hosts, 2, {"rdma", "rails"}};
    fleet.faults = {slow(of_metric("rails"), untuned)};
    const Judged judged{fleet};
    EXPECT_EQ(judged.judgement.verdict, Verdict::pass);
    EXPECT_EQ(judged.warnings, Places{"run slow"});
    EXPECT_TRUE(
        judged.says("on every host, while raw RDMA on the same NICs is not, so the cause is software"));
    EXPECT_EQ(std::ranges::max(judged.judgement.checks, {}, &Check::outcome).outcome, Outcome::warn);
  }
}

TEST(SoftwareFaults, SlowRailsFailWithoutRawRdmaOrWhereItIsSlowToo) {
  Fleet alone{4, 2, {"rails"}};
  alone.faults = {slow(of_metric("rails"), untuned)};
  Fleet with_raw{4, 2, {"rdma", "rails"}};
  with_raw.faults = {alone.faults[0], slow(of_metric("rdma/write/gpu"), 0.4)};
  Fleet from_host_memory{4, 2, {"rdma", "rails"}, "rail|nic.$"};
  from_host_memory.faults = alone.faults;
  for (const Fleet* fleet : {&alone, &with_raw, &from_host_memory}) {
    EXPECT_EQ(Judged{*fleet}.judgement.verdict, Verdict::fail);
    EXPECT_FALSE(Judged{*fleet}.says("software"));
  }
}

TEST(SoftwareFaults, ACollectiveThatFailsWithThemFailsTheRunAndNoHost) {
  Fleet fleet{6, 2, {"rdma", "nccl", "rails"}};
  fleet.faults = {slow(nccl_on(2), 0.45)};
  const Judged judged{fleet};
  EXPECT_EQ(judged.failures, Places{"run slow"}) << judged.text();
  EXPECT_EQ(judged.hosts, "PPIPPP");
  EXPECT_TRUE(judged.says("NCCL is slow on node3, while"));
}

TEST(SoftwareFaults, TheOrdersFloorStillFails) {
  Fleet fleet{4, 2, {"rdma", "rails"}};
  fleet.order = R"({"floors": [{"match": "rails/*", "min": 40}]})";
  fleet.faults = {slow(of_metric("rails"), untuned)};
  EXPECT_EQ(Judged{fleet}.failures, Places{"run slow"});
  EXPECT_EQ(Judged{fleet}.hosts, "IIII");
}

TEST(SoftwareFaults, DoNotHideABadNic) {
  for (unsigned seed = 1; seed <= 5; ++seed) {
    Fleet fleet{6, 2, {"rdma", "rails"}};
    fleet.seed = seed;
    fleet.faults = {slow(of_metric("rails"), untuned), slow(through(seed, 1, Resource::nic), 0.5)};
    const Judged judged{fleet};
    EXPECT_EQ(judged.failures, Places{"node" + std::to_string(seed + 1) + " nic1 slow"}) << judged.text();
    EXPECT_TRUE(judged.says("software"));
  }
}

TEST(SoftwareFaults, ANicThatRawRdmaFindsSlowBothWaysAtOnceIsNotOne) {
  Fleet fleet{6, 2, {"rdma", "rails"}};
  const Filter both_ways = [](const Task& task) {
    return through(2, 1, Resource::nic)(task) &&
           (of_metric("rails")(task) || of_metric("rdma/both_ways")(task));
  };
  fleet.faults = {slow(both_ways, 0.5)};
  EXPECT_EQ(Judged{fleet}.failures, Places{"node3 nic1 slow"}) << Judged{fleet}.text();
}

TEST(SoftwareFaults, ASlowPathIsNotOne) {
  Fleet fleet{4, 2, {"rdma", "rails"}};
  fleet.faults = {slow(between(0, 1), 0.5)};
  EXPECT_EQ(Judged{fleet}.judgement.verdict, Verdict::fail);
  EXPECT_FALSE(Judged{fleet}.says("software"));
}

TEST(SoftwareFaults, RailsOverSocketsLeaveTheNicsUnprovenUnlessRawRdmaRan) {
  for (const bool has_raw : {false, true}) {
    Fleet fleet{3, 2, {"rails"}};
    if (has_raw) fleet.options.suites.emplace_back("rdma");
    fleet.faults = {slow(of_metric("rails"), 0.05),
                    [](const shakedown::Run&, const Task& task, Result& result) {
                      if (of_metric("rails")(task)) result.details = Json{{"transports", {nccl_sockets}}};
                    }};
    EXPECT_EQ(Judged{fleet}.failures, Places{});
    EXPECT_EQ(Judged{fleet}.hosts, has_raw ? "PPP" : "III");
  }
}

}  // namespace
}  // namespace shakedown::fleets
