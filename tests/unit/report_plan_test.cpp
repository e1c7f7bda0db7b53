#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <set>
#include <sstream>

#include "core/error.hpp"
#include "model/readings.hpp"
#include "model/serialize.hpp"
#include "plan/estimate.hpp"
#include "plan/ordered_host.hpp"
#include "plan/placement.hpp"
#include "report/json.hpp"
#include "report/text.hpp"
#include "run/time_left.hpp"

namespace shakedown::plan {
namespace {

Host placed(const HostOrder& order) {
  const OrderedHost ordered = imagine_host(order);
  std::vector<Finding> notes;
  Inventory inventory = place(imagine_reports(ordered.machine, ordered.probe, 1, std::nullopt), {}, notes);
  EXPECT_TRUE(notes.empty());
  return inventory.hosts.front();
}

Step step_of(shakedown::Test test, std::vector<std::size_t> hosts = {0}) {
  return {{std::make_shared<const shakedown::Test>(std::move(test)), std::move(hosts)}};
}

TEST(OrderedHost, HasTheFactsThatRatingsNeed) {
  const Host host = placed({.gpus = 8, .gpu_model = "H100", .nic_gbit_per_s = 200});
  ASSERT_EQ(host.gpus.size(), 8U);
  EXPECT_TRUE(host.unseen_gpus.empty());
  for (const Gpu& gpu : host.gpus) {
    const auto state = decode<GpuState>(gpu.facts.parse());
    EXPECT_EQ(state.link_capable, (PcieLink{5, 16}));
    EXPECT_EQ(state.nvlinks_up, 18);
    EXPECT_GT(state.hbm_gb_per_s, 3000);
    EXPECT_EQ(gpu.compute_capability, 90);
    EXPECT_EQ(gpu.link_to((gpu.index + 1) % 8)->kind, "nvswitch");
    ASSERT_EQ(gpu.nic, gpu.index);
    const Nic& nic = host.nics.at(static_cast<std::size_t>(gpu.index));
    EXPECT_TRUE(nic.rdma && nic.active && gpu.shares_switch_with(nic));
    EXPECT_EQ(decode<NicState>(nic.facts.parse()).gbit_per_s, 200);
  }
}

TEST(OrderedHost, SpreadsAnyNumberOfGpusOverAnyNumberOfNics) {
  for (const int gpus : {1, 2, 3, 8, 16}) {
    for (const int nics : {0, 1, 4, 32}) {
      const Host host = placed({.gpus = gpus, .nics = nics});
      std::set<int> used;
      for (const Gpu& gpu : host.gpus) {
        if (gpu.nic) used.insert(*gpu.nic);
      }
      EXPECT_EQ(std::ssize(host.gpus), gpus);
      EXPECT_EQ(std::ssize(used), std::min(gpus, nics)) << gpus << " GPUs, " << nics << " NICs";
    }
  }
}

TEST(OrderedHost, DoesNotLendTheSocketedPartsFiguresToAnother) {
  for (const HostOrder& order : {HostOrder{.gpu_model = "H100 PCIe"},
                                 {.gpu_model = "H100", .gpu_memory_gib = 94},
                                 {.gpu_model = "GH200", .gpu_memory_gib = 144}}) {
    const Gpu gpu = placed(order).gpus.front();
    EXPECT_EQ(gpu.model, order.gpu_model);
    EXPECT_FALSE(decode<GpuState>(gpu.facts.parse()).hbm_gb_per_s) << order.gpu_model;
  }
}

TEST(OrderedHost, SaysWhatItAssumed) {
  const auto assumes_rate = [](const HostOrder& order) {
    return std::ranges::count(imagine_host(order).assumed, "400 Gbit/s NICs") == 1;
  };
  EXPECT_TRUE(assumes_rate({.gpus = 8}));
  EXPECT_FALSE(assumes_rate({.gpus = 8, .nic_gbit_per_s = 400}));
}

TEST(OrderedHost, RefusesMoreGpusThanAnyHostHolds) { EXPECT_THROW(imagine_host({.gpus = 1024}), UsageError); }

Estimate estimate_on(int gpus, const std::vector<Step>& steps) {
  return estimate_time(steps, {.hosts = std::vector(3, placed({.gpus = gpus}))});
}

TEST(Estimate, CountsTheSoakInFullAndSkippedTestsNotAtAll) {
  const Estimate estimate = estimate_on(
      1, {step_of({.duration = Seconds{3600}}), step_of({.expected = Seconds{5}, .skip = Skip{}})});
  EXPECT_NEAR(estimate.steps[0].count(), 3600, 0.1);
  EXPECT_EQ(estimate.steps[1], Seconds{0});
  EXPECT_GT(estimate.total, estimate.steps[0]);
}

TEST(Estimate, ConnectsAgainOnlyForNewMembers) {
  const shakedown::Test test{.execution = Execution::worker_per_gpu};
  const auto steps =
      estimate_on(1, {step_of(test, {0, 1}), step_of(test, {0, 1}), step_of(test, {0, 2})}).steps;
  EXPECT_LT(steps[1], Seconds{1});
  EXPECT_GT(std::min(steps[0], steps[2]), Seconds{1});
}

TEST(Estimate, OpensTheGpusAgainOnlyWhenOtherWorkersTakeThem) {
  const Step alone = step_of({.gpus = {0}});
  const Step pair = step_of({.gpus = {0, 1}});
  const auto steps = estimate_on(8, {alone, alone, pair, pair, alone}).steps;
  EXPECT_GT(steps[0], Seconds{1});
  EXPECT_LT(steps[1], Seconds{0.1});
  EXPECT_EQ(steps, (std::vector{steps[0], steps[1], steps[0], steps[1], steps[0]}));
}

TEST(TimeLeft, FollowsASlowHostButNeitherOneHangNorTheSoak) {
  const auto left_after = [](Seconds first, Seconds others) {
    run::TimeLeft left;
    left.add(std::vector(200, run::TimeLeft::StepTime{.estimated = Seconds{1}}));
    left.add({{.fixed = Seconds{1000}}});
    for (int step = 0; step < 100; ++step) left.end_step(step == 0 ? first : others);
    return left.after(Seconds{0}).count();
  };
  EXPECT_NEAR(left_after(Seconds{1}, Seconds{1}), 1100, 0.1);
  EXPECT_NEAR(left_after(Seconds{2}, Seconds{2}), 1200, 6);
  EXPECT_NEAR(left_after(Seconds{600}, Seconds{1}), 1100, 4);
}

TEST(PlanReport, GivesLimitsAndNoOutcomes) {
  const auto floor_at = [](Bytes bytes) {
    return Check{.name = "copy/in",
                 .against = Against::floor,
                 .bytes = bytes,
                 .limit = 48,
                 .unit = "GB/s",
                 .source = "the order",
                 .worst = 1,
                 .outcome = Outcome::fail};
  };
  const report::Plan plan{.inventory = {.hosts = {placed({.gpus = 1})}},
                          .checks = {floor_at(MiB),
                                     floor_at(GiB),
                                     {.name = "gemm/a", .against = Against::peers, .source = "10% under"},
                                     {.name = "gemm/b", .against = Against::peers, .source = "10% under"}},
                          .not_checked = {{"rails", "it takes two hosts"}},
                          .estimate = Seconds{12}};
  std::ostringstream text;
  report::write_plan_text(text, plan);
  for (const char* line : {"  copy/in 1GiB (+1 size)  48 GB/s  floor: the order\n",
                           "  peers: 10% under: gemm/a, gemm/b\n", "  it takes two hosts: rails\n"})
    EXPECT_NE(text.str().find(line), std::string::npos) << text.str();

  std::ostringstream json;
  report::write_plan_json(json, plan);
  const Json parsed = Json::parse(json.str());
  EXPECT_EQ(parsed["estimate_s"], 12);
  EXPECT_EQ(parsed["checks"][0]["limit"], 48);
  EXPECT_TRUE(parsed["checks"][0].at("worst").is_null() && parsed["checks"][0].at("outcome").is_null());
  EXPECT_EQ(parsed["not_checked"][0]["what"], "rails");
}

}  // namespace
}  // namespace shakedown::plan
