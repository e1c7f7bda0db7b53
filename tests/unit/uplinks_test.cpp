#include <numeric>
#include <random>

#include "core/statistics.hpp"
#include "judged_fleet.hpp"
#include "model/partners.hpp"
#include "model/sites.hpp"
#include "plan/planner.hpp"
#include "suites/list.hpp"
#include "switched_fleet.hpp"

namespace shakedown::fleets {
namespace {

using sim::Routing;

const std::vector<std::string> with_uplinks{"rdma", "uplinks"};

// Four hosts and four uplinks for each leaf.
SwitchedFleet small_fleet(std::vector<std::string> suites, View view = View::dump, int hosts = 12,
                          Routing routing = Routing::adaptive) {
  return {hosts, 2, {4, 4, 4, routing}, view, std::move(suites)};
}

std::string why_unchecked(const Judged& judged, const std::string& what) {
  const auto found = std::ranges::find(judged.judgement.not_checked, what, &NotChecked::what);
  return found == judged.judgement.not_checked.end() ? "" : found->reason;
}

TEST(FatTree, HashedRoutesNeedManyQueuePairsToFillALeaf) {
  const auto mean_share = [](int queue_pairs, int lost) {
    const sim::FatTree tree{32, 32, 32, Routing::ecmp, {{"leaf1_0", lost}}};
    std::mt19937_64 random{1};
    double sum = 0;
    for (int trial = 0; trial < 20; ++trial) {
      std::vector<sim::NetworkFlow> flows;
      flows.reserve(32);
      for (int host = 0; host < 32; ++host)
        flows.push_back({host, 0, 32 + host, 0, 1, queue_pairs, random()});
      for (const double rate : tree.share(flows, 1)) sum += rate;
    }
    return sum / 32 / 20;
  };
  EXPECT_NEAR(mean_share(1, 0), 0.636, 0.03);
  EXPECT_NEAR(mean_share(4, 0), 0.893, 0.015);
  EXPECT_NEAR(mean_share(16, 0), 0.985, 0.005);
  EXPECT_NEAR(mean_share(64, 0), 0.999, 0.002);
  EXPECT_NEAR(mean_share(64, 1), 0.969, 0.002);
}

TEST(Partners, EveryHostMeetsThreeAndNoTwoPairsShareAnUplink) {
  std::mt19937 random{1};
  const Inventory whole = SwitchedFleet{48, 1, {6, 6, 6}, View::slurm, {}}.inventory;
  for (int trial = 0; trial < 300; ++trial) {
    std::vector<std::size_t> hosts;
    const unsigned tenths = 1 + static_cast<unsigned>(random() % 10);
    for (std::size_t host = 0; host < 48; ++host) {
      if (random() % 10 < tenths) hosts.push_back(host);
    }
    std::vector<std::set<std::size_t>> met(hosts.size());
    for (const Pairs& round : partner_rounds(whole, hosts, 3)) {
      std::set<std::size_t> busy_hosts;
      std::set<std::size_t> busy_leaves;
      for (const auto& [first, second] : round) {
        ASSERT_TRUE(busy_hosts.insert(first).second && busy_hosts.insert(second).second);
        ASSERT_TRUE(met[first].insert(second).second && met[second].insert(first).second);
        const auto [one, other] = std::pair{hosts[first] / 6, hosts[second] / 6};
        ASSERT_TRUE(one == other || (busy_leaves.insert(one).second && busy_leaves.insert(other).second));
      }
    }
    for (const auto& partners : met)
      ASSERT_GE(partners.size(), std::min<std::size_t>(3, hosts.size() - 1)) << trial;
  }
}

TEST(Partners, TheStepsOfAQuickRunDoNotGrowWithTheFleet) {
  const auto steps_of = [](int hosts) {
    const SwitchedFleet fleet{hosts, 2, SwitchedFleet::usual_tree(Routing::ecmp), View::dump, {}};
    return plan::plan_steps(plan::select_suites(suites::all(), fleet.options), fleet.inventory, fleet.options)
        .size();
  };
  EXPECT_EQ(steps_of(1024), steps_of(64));
}

TEST(Switches, ASlowLeafIsNamedByEachSuiteAndNoHostFails) {
  for (const char* suite : {"rdma", "rails", "uplinks", "network", "nccl"}) {
    SwitchedFleet fleet = small_fleet({suite}, View::slurm, 16);
    fleet.tree.speeds["leaf2_0"] = 0.5;
    const Judged judged{fleet.run()};
    EXPECT_EQ(judged.failures, Places{"leaf leaf2 slow"}) << suite << judged.text();
    EXPECT_EQ(judged.hosts, "PPPPIIIIPPPPPPPP") << suite;
  }
}

TEST(Switches, ALeafThatIsOnlyALittleSlowDrainsNoHost) {
  for (unsigned percent = 2; percent < 18; ++percent) {
    SwitchedFleet fleet = small_fleet({"rdma", "uplinks", "rails"});
    fleet.seed = percent;
    fleet.tree.speeds["leaf2_1"] = 1 - percent / 100.0;
    const Judged judged{fleet.run()};
    EXPECT_EQ(judged.hosts.find('F'), std::string::npos) << percent << judged.text();
    EXPECT_TRUE(percent < 7 || judged.failures == Places{"leaf leaf2_1 slow"}) << percent << judged.text();
  }
}

TEST(Switches, ALeafThatCarriesNothingOrSpoilsDataIsNamed) {
  const auto under_leaf = [](const Task& task) {
    return task.hosts.size() > 1 && std::ranges::any_of(std::array{4U, 5U, 6U, 7U}, [&](std::size_t host) {
             return through_adapter(host, 1)(task);
           });
  };
  for (const Filter& filter : {Filter{under_leaf}, Filter{[&](const Task& task) {
                                 return under_leaf(task) && leaving({4, 5, 6, 7})(task);
                               }}}) {
    SwitchedFleet fleet = small_fleet({"rdma", "uplinks", "rails"});
    fleet.faults = {broken(filter, Kind::crash)};
    const Judged judged{fleet.run()};
    EXPECT_EQ(judged.failures, Places{"leaf leaf2_1 crash"}) << judged.text();
    EXPECT_EQ(judged.hosts, "PPPPIIIIPPPP");
  }
}

TEST(Switches, ALeafIsNotBlamedForANicThatWasNotTimedInAPair) {
  SwitchedFleet fleet{12, 2, {4, 2, 2, Routing::adaptive}, View::dump, with_uplinks};
  fleet.faults = {[](const shakedown::Run& /*run*/, const Task& task, Result& result) {
    if (!is_uplink_flow(*task.test) && through_cable(6, 1)(task)) result = {.reason = "out of memory"};
  }};
  const Judged judged{fleet.run()};
  EXPECT_EQ(judged.failures, Places{}) << judged.text();
  EXPECT_EQ(judged.hosts[6], 'I');
  EXPECT_NE(why_unchecked(judged, "the uplinks of leaf2_1"), "");
}

TEST(Switches, ALeafIsNotBlamedForWhatItsHostsShare) {
  SwitchedFleet fleet = small_fleet({"rdma", "uplinks", "rails"});
  for (const std::size_t host : {4U, 5U, 6U, 7U}) {
    fleet.faults.push_back([host](const shakedown::Run& /*run*/, const Task& task, Result& result) {
      if (through_gpudirect(host, 1)(task))
        result.value = std::min(result.value, task.test->lower_is_better ? result.value : 24);
    });
  }
  const Judged judged{fleet.run()};
  EXPECT_EQ(judged.hosts, "PPPPFFFFPPPP") << judged.text();
  EXPECT_EQ(judged.failures.size(), 4U) << judged.text();
}

TEST(Switches, AWholeSlowRailIsOneFinding) {
  SwitchedFleet fleet = small_fleet({"rdma", "uplinks", "rails"});
  fleet.tree.speeds = {{"leaf1_1", 0.5}, {"leaf2_1", 0.5}, {"leaf3_1", 0.5}};
  EXPECT_EQ(Judged{fleet.run()}.failures, Places{"rail rail1 slow"});
}

TEST(Switches, AHostAloneUnderItsLeafIsNotSlowForItsLongerPaths) {
  SwitchedFleet fleet = small_fleet({"rdma", "rails", "network"}, View::dump, 13);
  fleet.faults = {
      slow([](const Task& task) { return task.hosts.front() / 4 != task.hosts.back() / 4; }, 0.93)};
  const Judged judged{fleet.run()};
  EXPECT_TRUE(judged.is_clean()) << judged.text();
  fleet.faults.push_back(slow(through_adapter(12, 1), 0.92));
  EXPECT_EQ(Judged{fleet.run()}.failures, Places{"node13 nic1 slow"});
}

TEST(Switches, PairsThatCollideInTheFullProfileAreTriedAlone) {
  SwitchedFleet fleet{16, 1, {4, 4, 4, Routing::ecmp}, View::slurm, {"network"}, Profile::full};
  const Judged healthy{fleet.run()};
  EXPECT_TRUE(healthy.is_clean()) << healthy.text();
  EXPECT_TRUE(healthy.run.tasks.back().retest_of);
  fleet.faults = {slow(between(1, 9), 0.2)};
  EXPECT_EQ(Judged{fleet.run()}.failures, Places{"node2-node10 slow"});
}

TEST(Switches, WithNoFabricKnownPathsThatAreFastAloneOnlyWarn) {
  SwitchedFleet fleet = small_fleet({"rdma", "nccl", "network"}, View::none, 12, Routing::ecmp);
  const Judged healthy{fleet.run()};
  EXPECT_EQ(healthy.judgement.verdict, Verdict::pass) << healthy.text();
  EXPECT_TRUE(healthy.says("only beside other pairs"));
  fleet.faults = {slow(between(0, 11), 0.2)};
  EXPECT_EQ(Judged{fleet.run()}.judgement.verdict, Verdict::fail);
}

TEST(Uplinks, ALostUplinkNamesItsLeafAndEveryHostPasses) {
  for (const Routing routing : {Routing::adaptive, Routing::ecmp}) {
    // With one or two units, the leaves of other rails are the partners.
    for (const int hosts : {4, 8, 12}) {
      SwitchedFleet fleet{hosts, 4, {4, 4, 4, routing, {{"leaf1_1", 1}}}, View::dump, {"uplinks"}};
      const Judged judged{fleet.run()};
      ASSERT_EQ(judged.failures, Places{"leaf leaf1_1 slow"}) << hosts << judged.text();
      EXPECT_EQ(judged.hosts, std::string(static_cast<std::size_t>(hosts), 'P'));
      EXPECT_EQ(judged.judgement.findings.front().hosts, (std::vector<std::size_t>{0, 1, 2, 3}));
      EXPECT_TRUE(judged.says("measured again: "));
    }
  }
}

TEST(Uplinks, OfTwoLeavesBothAreNamed) {
  SwitchedFleet fleet = small_fleet(with_uplinks, View::slurm, 8);
  fleet.tree.uplinks_down["leaf2_1"] = 1;
  EXPECT_EQ(Judged{fleet.run()}.failures, Places{"leaf leaf1 or leaf2 slow"});
}

TEST(Uplinks, ASlowOrBrokenNicIsNotHeldAgainstItsLeaf) {
  for (const bool is_broken : {false, true}) {
    SwitchedFleet fleet = small_fleet(with_uplinks);
    fleet.faults = {is_broken ? broken(through_adapter(5, 1), Kind::corrupt)
                              : slow(through_adapter(5, 1), 0.3)};
    const Judged judged{fleet.run()};
    EXPECT_EQ(judged.judgement.findings.size(), 1U) << judged.text();
    EXPECT_EQ(judged.hosts, "PPPPPFPPPPPP");
    EXPECT_TRUE(judged.lists_unchecked("the uplinks of leaf2_1"));
  }
}

TEST(Uplinks, FewerUplinksThanHostsByDesignPassAndALostOneStillShows) {
  for (const View view : {View::dump, View::slurm}) {
    SwitchedFleet fleet{30, 1, {8, 4, 2, Routing::ecmp}, view, with_uplinks};
    const Judged healthy{fleet.run()};
    EXPECT_TRUE(healthy.is_clean()) << healthy.text();
    fleet.tree.uplinks_down["leaf2_0"] = 1;
    EXPECT_EQ(Judged{fleet.run()}.failures,
              Places{view == View::dump ? "leaf leaf2_0 slow" : "leaf leaf2 slow"});
  }
}

TEST(Uplinks, ASpineThatCostsATenthFails) {
  SwitchedFleet fleet = small_fleet({"nccl", "rdma", "uplinks", "network"}, View::dump, 12, Routing::ecmp);
  fleet.tree.speeds["spine3"] = 0.5;
  const Judged judged{fleet.run()};
  EXPECT_EQ(judged.failures, Places{"spine one of spine1, spine2, spine3 and 1 more slow"}) << judged.text();
  EXPECT_EQ(judged.hosts, std::string(12, 'P'));
}

TEST(Uplinks, StaticRoutesThatCollideOnlyWarn) {
  SwitchedFleet fleet{54, 2, SwitchedFleet::usual_tree(Routing::ecmp), View::dump, with_uplinks};
  fleet.routes_are_static = true;
  const Judged judged{fleet.run()};
  EXPECT_EQ(judged.judgement.verdict, Verdict::pass) << judged.text();
  EXPECT_TRUE(judged.says("flows between leaves collide"));
  EXPECT_TRUE(judged.lists_unchecked("single lost uplinks"));
}

TEST(Uplinks, WhatCannotBeFilledIsListedAndTheRunPasses) {
  for (const auto& suites : {with_uplinks, std::vector<std::string>{"uplinks"}}) {
    const Judged partly{small_fleet(suites, View::dump, 11).run()};
    EXPECT_TRUE(partly.is_clean()) << partly.text();
    EXPECT_EQ(why_unchecked(partly, "the uplinks of leaf3_0, leaf3_1"),
              "the job holds too few of the leaf's hosts to fill them");
    const Judged unknown{small_fleet(suites, View::none).run()};
    EXPECT_TRUE(unknown.is_clean()) << unknown.text();
    EXPECT_TRUE(why_unchecked(unknown, "the leaves' uplinks").starts_with("no fabric is known"));
  }
}

}  // namespace
}  // namespace shakedown::fleets
