#include "model/packing.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "core/turns.hpp"
#include "plan/estimate.hpp"
#include "plan/ordered_host.hpp"
#include "plan/placement.hpp"
#include "plan/planner.hpp"
#include "suites/copy/loads.hpp"
#include "suites/list.hpp"

namespace shakedown {
namespace {

Inventory eight_gpus(int nvlinks = 18) {
  const plan::OrderedHost ordered = plan::imagine_host({.gpus = 8, .gpu_model = "H100", .nvlinks = nvlinks});
  std::vector<Finding> notes;
  return plan::place(plan::imagine_reports(ordered.machine, ordered.probe, 1, std::nullopt), {}, notes);
}

// Whether the copy suite ever runs two tests at once that both satisfy these.
bool run_together(const Host& host, const auto& first, const auto& second) {
  for (const Round& round : suites::copy_suite().plan_host(host, {})) {
    for (const shakedown::Test& one : round) {
      for (const shakedown::Test& other : round) {
        if (&one != &other && one.bytes > 0 && first(one) && second(other)) return true;
      }
    }
  }
  return false;
}

auto named(std::string part) {
  return [part = std::move(part)](const shakedown::Test& test) {
    return test.name.find(part) != std::string::npos;
  };
}
auto host_copy_of(int gpu) {
  return [gpu](const shakedown::Test& test) {
    return test.resource == Resource::pcie && test.gpus == std::vector{gpu};
  };
}

TEST(Packing, RunsEveryTestOnceAndNeverBesideOneThatSharesAnything) {
  std::mt19937 random{16};
  for (int trial = 0; trial < 200; ++trial) {
    std::vector<LoadingTest> tests(random() % 60);
    std::map<std::string, std::set<std::string>> needs;
    for (std::size_t index = 0; index < tests.size(); ++index) {
      auto& [test, loads] = tests[index];
      test = {.name = std::to_string(index), .gpus = {static_cast<int>(random() % 6)}};
      if (random() % 10 == 0) test.skip = Skip{};
      for (auto count = random() % 3; count > 0; --count)
        loads.push_back("link" + std::to_string(random() % 5));
      needs[test.name] = {loads.begin(), loads.end()};
      needs[test.name].insert(gpu_part(test.gpus.front()));
    }
    for (const Round& round : pack(tests)) {
      std::set<std::string> taken;
      for (const shakedown::Test& test : round) {
        const auto own = needs.extract(test.name);
        ASSERT_FALSE(own.empty());
        for (const std::string& need : own.mapped()) EXPECT_TRUE(taken.insert(need).second || test.skip);
      }
    }
    EXPECT_TRUE(needs.empty());
  }
}

TEST(Packing, KeepsCopiesApartThatShareAMemoryControllerAnUplinkOrTheLinkBetweenSockets) {
  Host host = eight_gpus().hosts.front();
  host.gpus[1].bridges = host.gpus[0].bridges;
  const auto is_remote = [](const shakedown::Test& test) { return test.metric.ends_with("/remote"); };
  EXPECT_FALSE(run_together(host, named("under_numa0"), named("under_numa0")));
  EXPECT_FALSE(run_together(host, is_remote, is_remote));
  EXPECT_FALSE(run_together(host, host_copy_of(0), host_copy_of(1)));
  EXPECT_TRUE(run_together(host, named("under_numa0"), named("under_numa1")));
  EXPECT_TRUE(run_together(host, named("under_numa0"), named("_write_")));
}

TEST(Packing, AssumesTheWorstOfWiringThatAVirtualMachineHides) {
  Host host = eight_gpus().hosts.front();
  for (Gpu& gpu : host.gpus) gpu.bridges.clear();
  for (const int neighbour : {1, 2, 3})
    EXPECT_FALSE(run_together(host, host_copy_of(0), host_copy_of(neighbour)));
  for (Gpu& gpu : host.gpus) gpu.numa.reset();
  EXPECT_FALSE(run_together(host, named("under_numa"), named("under_numa")));
}

TEST(Packing, GivesPairsOnPcieTheirSocketToThemselves) {
  const Host host = eight_gpus(0).hosts.front();
  EXPECT_FALSE(run_together(host, named("gpu0_to_gpu1_"), named("gpu2_to_gpu3_")));
  EXPECT_FALSE(run_together(host, named("gpu0_to_gpu1_"), named("under_numa0")));
  EXPECT_FALSE(run_together(host, named("gpu0_to_gpu4_"), named("_by_")));
}

TEST(Packing, ChecksAHostOfEightGpusInAMinuteAnd250Steps) {
  const Inventory inventory = eight_gpus();
  const std::vector<Step> steps = plan::plan_steps(plan::select_suites(suites::all(), {}), inventory, {});
  EXPECT_LE(steps.size(), 250U);
  EXPECT_LE(plan::estimate_time(steps, inventory).total, Seconds{60});
}

TEST(Turns, EachJobGoesOnWhileTheOthersWaitAndTheLastMayBlock) {
  std::string order;
  const auto job = [&](char name, int waits) {
    return [&order, name, waits] {
      for (int done = 0; done < waits; ++done) order += give_way() ? name : '.';
    };
  };
  run_in_turns({job('a', 1), job('b', 4), job('c', 2)});
  EXPECT_EQ(order, "abcbcb.");
  EXPECT_FALSE(give_way());
}

TEST(Turns, AJobThatHandlesAnErrorKeepsItsTurn) {
  bool gave_way = true;
  const auto handles = [&] {
    try {
      throw std::range_error{""};
    } catch (const std::range_error&) {
      gave_way = give_way();
    }
  };
  run_in_turns({handles, [] { give_way(); }});
  EXPECT_FALSE(gave_way);
}

}  // namespace
}  // namespace shakedown
