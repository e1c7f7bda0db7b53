#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <numeric>
#include <random>
#include <sstream>

#include "judge/signoff.hpp"
#include "judged_fleet.hpp"
#include "model/gpu_ends.hpp"
#include "model/nvlink_domains.hpp"
#include "model/result_readings.hpp"
#include "model/serialize.hpp"
#include "report/drain.hpp"
#include "suites/nvlink/nvlink.hpp"
#include "switched_fleet.hpp"

namespace shakedown::fleets {
namespace {

using Suites = std::vector<std::string>;
constexpr int every_gpu = -1;

void change(Fleet& fleet, std::size_t host, int index, const std::function<void(GpuState&)>& edit) {
  for (Gpu& gpu : fleet.inventory.hosts[host].gpus) {
    if (index != every_gpu && gpu.index != index) continue;
    GpuState state = state_of(gpu);
    edit(state);
    gpu.facts = encode(state);
  }
}

// NCCL's pace where it needs no NIC.
void speed_up_collectives(const Run& run, const Task& task, Result& result) {
  if (task.test->suite == "nccl" && NvlinkDomains{run.inventory}.could_carry(task) && task.test->bytes >= GiB)
    result.value = 420;
}

// Trays of four H100s, with so many in each rack.
Fleet racks(const std::vector<int>& trays, Suites suites = {"nvlink"}, std::string filter = "",
            int gpus = 4) {
  Fleet fleet{std::accumulate(trays.begin(), trays.end(), 0), gpus, std::move(suites), std::move(filter)};
  std::size_t host = 0;
  for (std::size_t rack = 0; rack < trays.size(); ++rack) {
    for (int tray = 0; tray < trays[rack]; ++tray, ++host) {
      change(fleet, host, every_gpu, [&](GpuState& state) {
        state.fabric = NvlinkFabric{.state = 3, .cluster = fmt::format("rack{}", rack + 1), .clique = 1};
        state.place = RackPlace{fmt::format("C{}", rack + 1), tray + 10, tray};
      });
      for (Gpu& gpu : fleet.inventory.hosts[host].gpus) gpu.uuid = fmt::format("GPU-{}-{}", host, gpu.index);
    }
  }
  fleet.faults.emplace_back(speed_up_collectives);
  return fleet;
}

Fleet racks_with_copies(const std::vector<int>& trays) {
  return racks(trays, {"copy", "nvlink"}, "gpu._to_gpu._write_by_dma|remote.*write_by_dma");
}

Filter over_nvlinks_of(std::size_t host, int gpu = every_gpu) {
  return [=](const Task& task) {
    if (task.test->resource != Resource::peer_link || std::ranges::count(task.hosts, host) == 0) return false;
    if (gpu == every_gpu) return true;
    return is_between_trays(task) ? gpu_end_on(task, host).index == gpu
                                  : std::ranges::count(task.test->gpus, gpu) > 0;
  };
}

Filter in_first(std::size_t hosts) {
  return [=](const Task& task) { return task.hosts.front() < hosts; };
}

void lose_link(Fleet& fleet, std::size_t host, int gpu, int link) {
  change(fleet, host, gpu, [&](GpuState& state) {
    state.nvlinks_down.push_back(link);
    --*state.nvlinks_up;
  });
}

Fleet with(Fleet fleet, Fault fault) {
  fleet.faults.push_back(std::move(fault));
  return fleet;
}

std::vector<Step> plan_of(const Fleet& fleet) {
  std::vector<Step> steps = suites::nvlink_suite().plan_fleet(fleet.inventory, fleet.options);
  std::erase_if(steps, [](const Step& step) { return step.empty(); });
  return steps;
}

std::map<Component, std::set<Component>> partners_in(const Fleet& fleet) {
  const NvlinkDomains domains{fleet.inventory};
  std::map<Component, std::set<Component>> partners;
  for (const Step& step : plan_of(fleet)) {
    std::set<Component> busy;
    for (const Task& task : step) {
      if (!is_between_trays(task)) continue;
      const std::vector<Component> ends = gpu_ends(task);
      EXPECT_TRUE(busy.insert(ends[0]).second && busy.insert(ends[1]).second)
          << "a GPU has two tasks in a step";
      EXPECT_TRUE(ends[0].host != ends[1].host && domains.of(ends[0].host) == domains.of(ends[1].host));
      if (task.test->metric != "nvlink/dma/read") continue;
      EXPECT_TRUE(partners[ends[0]].insert(ends[1]).second) << "a pair meets twice";
      partners[ends[1]].insert(ends[0]);
    }
  }
  return partners;
}

TEST(NvlinkPlan, LoadsEveryGpuAtOnceInStepsThatDoNotGrowWithTheRack) {
  for (const std::vector<int>& trays : {std::vector{2}, {4}, {18}, {18, 18}, {72}}) {
    const Fleet fleet = racks(trays);
    const std::vector<Step> steps = plan_of(fleet);
    EXPECT_EQ(steps.size(), 12U);
    for (const Step& step : steps) EXPECT_EQ(step.size(), 2 * fleet.inventory.hosts.size());
  }
  EXPECT_EQ(plan_of(racks({17})).size(), 16U);
}

TEST(NvlinkPlan, GivesEveryGpuThreePartnersOrInFullAllOfThem) {
  std::mt19937 random{17};
  for (int trial = 0; trial < 40; ++trial) {
    const int trays = 2 + static_cast<int>(random() % 7);
    Fleet fleet = racks({trays}, {"nvlink"}, "", 1 + static_cast<int>(random() % 4));
    fleet.options.profile = trial % 2 == 0 ? Profile::quick : Profile::full;
    std::size_t gpus = 0;
    for (Host& host : fleet.inventory.hosts) {
      if (host.gpus.size() > 1 && random() % 3 == 0) host.gpus.erase(host.gpus.begin());
      gpus += host.gpus.size();
    }
    const auto partners = partners_in(fleet);
    EXPECT_EQ(partners.size(), gpus);
    for (const auto& [gpu, met] : partners) {
      const std::size_t others = gpus - fleet.inventory.hosts[gpu.host].gpus.size();
      EXPECT_GE(met.size(), trial % 2 == 0 ? std::min<std::size_t>(3, others) : others) << "trial " << trial;
    }
  }
}

TEST(NvlinkPlan, IsSilentWhereNoHostsShareADomain) {
  const Judged plain{Fleet{2, 2, {}, "rail|remote"}};
  EXPECT_TRUE(
      std::ranges::none_of(plain.run.tasks, [](const Task& task) { return task.test->suite == "nvlink"; }));
  EXPECT_FALSE(plain.lists_unchecked("nvlink"));
  const Judged apart{racks({1, 1}, {}, "rail|remote")};
  EXPECT_TRUE(apart.is_clean()) << apart.text();
  EXPECT_TRUE(apart.lists_unchecked("nvlink"));
  // A baseboard's own switches may or may not give it a cluster, depending on the driver.
  Fleet boards = racks({1, 1}, {}, "rail|remote");
  change(boards, 1, every_gpu, [](GpuState& state) { state.fabric->cluster.clear(); });
  EXPECT_TRUE(Judged{boards}.is_clean());
}

TEST(NvlinkJudge, PassesHealthyRacks) {
  for (const std::vector<int>& trays : {std::vector{2}, {3}, {18}, {18, 18}, {16, 2, 1}}) {
    const Judged judged{racks(trays, {"nvlink", "nccl", "rails"}, "remote|all_reduce_over|rail0")};
    EXPECT_TRUE(judged.is_clean()) << judged.text();
  }
}

TEST(NvlinkJudge, RatesACopyByItsLinks) {
  const Judged judged{racks({2})};
  EXPECT_TRUE(std::ranges::any_of(judged.judgement.checks, [](const Check& check) {
    return check.name == "nvlink/dma/read" && check.source == "60% of 18 NVLinks (450.0 GB/s)";
  }));
}

TEST(NvlinkJudge, SeesTheLossOfOneLinkInEighteenFromSpeedAlone) {
  Fleet fleet = with(racks({18}), slow(over_nvlinks_of(6, 2), 17.0 / 18));
  fleet.spread = 0.001;
  fleet.noise = 0.002;
  const Judged judged{fleet};
  EXPECT_EQ(judged.failures, Places{"node7 gpu2 slow"});
  EXPECT_EQ(judged.hosts, "PPPPPPFPPPPPPPPPPP");
  EXPECT_TRUE(judged.says("(chassis C1, slot 16, tray 6)"));
}

TEST(NvlinkJudge, NamesAnySlowGpuAndNoOther) {
  std::mt19937 random{3};
  for (unsigned trial = 0; trial < 12; ++trial) {
    const auto trays = static_cast<int>(2 + random() % 8);
    const std::size_t host = random() % static_cast<std::size_t>(trays);
    const auto gpu = static_cast<int>(random() % 4);
    Fleet fleet = with(racks({trays}), slow(over_nvlinks_of(host, gpu), 0.3 + 0.05 * trial));
    fleet.seed = trial;
    const Judged judged{fleet};
    EXPECT_EQ(judged.failures, Places{fmt::format("node{} gpu{} slow", host + 1, gpu)}) << trays << " trays";
    EXPECT_EQ(std::ranges::count(judged.hosts, 'P'), trays - 1) << judged.hosts;
  }
}

TEST(NvlinkJudge, BlamesAGpuForItsOwnLostLink) {
  Fleet fleet = with(racks_with_copies({6}), slow(over_nvlinks_of(2, 1), 17.0 / 18));
  lose_link(fleet, 2, 1, 5);
  const Judged judged{fleet};
  EXPECT_EQ(judged.failures, Places{"node3 gpu1 link_state"});
  EXPECT_EQ(judged.hosts, "PPFPPP");
  EXPECT_TRUE(judged.says("NVLink 5 is down: 17 of 18"));
}

TEST(NvlinkJudge, BlamesATrayForWhatAllItsGpusShare) {
  for (const Fleet& healthy : {racks({6}), racks_with_copies({6})}) {
    Fleet fleet = with(healthy, slow(over_nvlinks_of(4), 0.8));
    const Judged slow_tray{fleet};
    EXPECT_EQ(slow_tray.failures, Places{"node5 slow"});
    EXPECT_EQ(slow_tray.hosts, "PPPPFP");
    EXPECT_TRUE(slow_tray.says("reseat the tray"));
    lose_link(fleet, 4, every_gpu, 7);
    const Judged lost_link{fleet};
    EXPECT_EQ(lost_link.failures, Places{"node5 link_state"});
    EXPECT_TRUE(lost_link.says("NVLink 7 is down on all 4 GPUs of this tray"));
  }
}

TEST(NvlinkJudge, BlamesASwitchForALinkThatEveryGpuHasLost) {
  Fleet fleet = with(racks_with_copies({4, 4}), slow(in_first(4), 17.0 / 18));
  for (std::size_t host = 0; host < 4; ++host) lose_link(fleet, host, every_gpu, 11);
  const Judged judged{fleet};
  EXPECT_EQ(judged.failures, Places{"nvlink_domain rack1.1 link_state"});
  EXPECT_EQ(judged.hosts, "IIIIPPPP");
  EXPECT_TRUE(judged.says("NVLink 11 is down on all 16 GPUs"));
  std::ostringstream drain;
  report::write_drain(drain, judged.run, judged.judgement);
  EXPECT_EQ(drain.str().find("scontrol"), std::string::npos);
  EXPECT_NE(drain.str().find("No host to drain: NVLink domain rack1.1"), std::string::npos);

  lose_link(fleet, 1, 3, 2);
  EXPECT_EQ(Judged{fleet}.failures, (Places{"nvlink_domain rack1.1 link_state", "node2 gpu3 link_state"}));
}

TEST(NvlinkJudge, TakesTwoGpusWithOneLostLinkForTwoFaults) {
  Fleet fleet = racks({3});
  lose_link(fleet, 0, 1, 4);
  lose_link(fleet, 2, 1, 4);
  EXPECT_EQ(Judged{fleet}.failures, (Places{"node1 gpu1 link_state", "node3 gpu1 link_state"}));
}

TEST(NvlinkJudge, BlamesTheSwitchesOfARackThatIsSlowThroughout) {
  for (const Fleet& two : {racks({6, 6}), racks_with_copies({6, 6})}) {
    const Judged judged{with(two, slow(in_first(6), 0.9))};
    EXPECT_EQ(judged.failures, Places{"nvlink_domain rack1.1 slow"});
    EXPECT_EQ(judged.hosts, "IIIIIIPPPPPP");
  }
  for (const Fleet& one : {racks({2}), racks({6}), racks_with_copies({6})})
    EXPECT_EQ(Judged{with(one, slow(in_first(6), 0.5))}.failures, Places{"nvlink_domain rack1.1 slow"});
}

TEST(NvlinkJudge, BlamesTheGpuAndNotItsNicForWrongData) {
  const Filter between_trays = [](const Task& task) {
    return is_between_trays(task) && over_nvlinks_of(1, 2)(task);
  };
  const Judged judged{with(racks_with_copies({4}), broken(between_trays, Kind::corrupt))};
  EXPECT_EQ(judged.failures, Places{"node2 gpu2 corrupt"});
  EXPECT_EQ(judged.hosts, "PFPP");
}

TEST(NvlinkJudge, NamesATrayOrGpuInAnotherClique) {
  Fleet fleet = racks({6, 6});
  change(fleet, 3, every_gpu, [](GpuState& state) { state.fabric->clique = 9; });
  change(fleet, 7, 2, [](GpuState& state) { state.fabric->clique = 9; });
  change(fleet, 9, every_gpu, [](GpuState& state) { state.fabric->cluster = "another"; });
  const Judged judged{fleet};
  EXPECT_EQ(judged.failures, (Places{"node4 link_state", "node8 gpu2 link_state", "node10 link_state"}));
  EXPECT_EQ(judged.hosts, "PPPFPPPFPFPP");
  EXPECT_TRUE(judged.says("clique 9, while 5 trays of its rack are in clique 1"));
  EXPECT_TRUE(judged.says("(chassis C1, slot 13, tray 3)"));
}

TEST(NvlinkJudge, TellsATrayThatIsNotReadyFromAFabricThatIsNot) {
  Fleet fleet = racks({4, 4});
  const auto not_ready = [](GpuState& state) { state.fabric = NvlinkFabric{.state = 2}; };
  change(fleet, 1, every_gpu, not_ready);
  const Judged tray{fleet};
  EXPECT_EQ(tray.failures, Places{"node2 link_state"});
  EXPECT_EQ(tray.hosts, "PFPPPPPP");
  EXPECT_TRUE(tray.says("(chassis C1, slot 11, tray 1)"));
  for (const std::size_t host : {0U, 2U, 3U}) change(fleet, host, every_gpu, not_ready);
  const Judged rack{fleet};
  EXPECT_EQ(rack.failures, Places{"nvlink_domain of chassis C1 link_state"});
  EXPECT_EQ(rack.hosts, "IIIIPPPP");
  for (const std::size_t host : {4U, 5U, 6U, 7U}) change(fleet, host, every_gpu, not_ready);
  EXPECT_EQ(Judged{fleet}.failures.size(), 2U);
}

TEST(NvlinkJudge, OnlyWarnsOfARackThatIsDividedIntoPartitions) {
  Fleet fleet = racks({6});
  for (const std::size_t host : {4U, 5U})
    change(fleet, host, every_gpu, [](GpuState& state) { state.fabric->clique = 2; });
  const Judged judged{fleet};
  EXPECT_EQ(judged.judgement.verdict, Verdict::pass);
  EXPECT_EQ(judged.warnings, Places{"run setup"});
}

TEST(NvlinkJudge, NeverPassesATrayThatHadNoPartnerForAnUnknownReason) {
  Fleet unread = racks({4});
  change(unread, 2, every_gpu, [](GpuState& state) { state.fabric.reset(); });
  EXPECT_EQ(Judged{unread}.hosts, "PPIP");
  Fleet split = racks({2});
  change(split, 1, every_gpu, [](GpuState& state) { state.fabric->clique = 2; });
  EXPECT_EQ(Judged{split}.hosts, "II");
}

Filter collectives_in_racks(const Fleet& fleet) {
  return [domains = NvlinkDomains{fleet.inventory}](const Task& task) { return domains.could_carry(task); };
}

TEST(NvlinkCollectives, AreHeldToNvlinkAndNotToTheNics) {
  Fleet fleet = racks({4}, {"nccl", "rails"}, "all_reduce_over_all_hosts$|rail");
  fleet.faults.push_back(slow(collectives_in_racks(fleet), 0.33));
  EXPECT_EQ(Judged{fleet}.failures, Places{"nvlink_domain rack1.1 slow"});
}

TEST(NvlinkCollectives, NeverAccuseTheLeavesAboveTheirRack) {
  Fleet healthy = racks({6, 6}, {"nccl"}, "all_reduce_over_2");
  healthy.inventory.fabric = SwitchedFleet{12, 4, {6, 6, 2}, View::slurm, {"nccl"}}.inventory.fabric;
  const Filter in_first_rack = [](const Task& task) { return std::ranges::max(task.hosts) < 6; };
  EXPECT_EQ(Judged{with(healthy, slow(in_first_rack, 0.5))}.failures, Places{"nvlink_domain rack1.1 slow"});
  const Judged hung{with(healthy, broken(in_first_rack, Kind::hang))};
  EXPECT_EQ(hung.failures, Places{"nvlink_domain rack1.1 hang"});
  EXPECT_EQ(hung.hosts, "IIIIIIPPPPPP");
}

TEST(NvlinkCollectives, ThatHangWithOneTrayAloneFailThatTray) {
  const Filter with_third = [](const Task& task) { return std::ranges::count(task.hosts, 2U) > 0; };
  const Judged judged{with(racks({6}, {"nccl"}, "all_reduce_over_2"), broken(with_third, Kind::hang))};
  EXPECT_EQ(judged.failures, Places{"node3 hang"});
  EXPECT_EQ(judged.hosts, "PPFPPP");
}

TEST(NvlinkCollectives, OnlyWarnWhereNcclTookTheNicsAtTheirFullSpeed) {
  Fleet fleet = racks({4}, {"nccl", "rails"}, "all_reduce_over_all_hosts$|rail");
  fleet.faults.emplace_back([](const auto& /*run*/, const Task& task, Result& result) {
    if (task.test->suite == "nccl")
      result = {.status = Status::measured, .value = 140, .details = Json{{"transports", {"NET/IB", "P2P"}}}};
  });
  const Judged judged{fleet};
  EXPECT_EQ(judged.judgement.verdict, Verdict::pass);
  EXPECT_TRUE(judged.says("NCCL used the NICs inside an NVLink domain"));
}

TEST(NvlinkCollectives, HaveFloorsOfTheirOwn) {
  Fleet fleet = racks({4, 4}, {"nccl"}, "all_reduce_over_2");
  fleet.order = R"({"floors": [{"match": "nccl/all_reduce/*/nvlink", "min": 400}]})";
  EXPECT_TRUE(Judged{fleet}.is_clean()) << Judged{fleet}.text();
  fleet.order = R"({"floors": [{"match": "nccl/all_reduce/*/nvlink", "min": 440}]})";
  EXPECT_EQ(Judged{fleet}.judgement.verdict, Verdict::fail);
}

Judged sign_off(const std::vector<Run>& runs) {
  return Judged{judge::join_runs({"first", "second"}, [&](std::size_t index) { return runs[index]; }, {})};
}

TEST(NvlinkSignOff, ClearsARepairedTrayThatRanAgainWithAnyOtherOfItsRack) {
  const auto first = with(racks({8}), slow(over_nvlinks_of(1, 2), 0.5)).run();
  Fleet again = racks({2});
  EXPECT_EQ(sign_off({first, again.run()}).hosts, "PPPPPPPP");
  again.inventory.hosts[1].gpus[2].uuid = "GPU-new";
  const Judged replaced = sign_off({first, again.run()});
  EXPECT_EQ(replaced.judgement.verdict, Verdict::pass) << replaced.hosts << replaced.text();
}

TEST(NvlinkSignOff, DoesNotClearAGpuThatTheLaterRunLeftOut) {
  const auto first = with(racks({8}), slow(over_nvlinks_of(1, 2), 0.5)).run();
  EXPECT_EQ(sign_off({first, racks({2}, {"nvlink"}, "remote_gpu[013]").run()}).failures,
            Places{"node2 gpu2 slow"});
}

TEST(NvlinkSignOff, ClearsTheSwitchesOnlyOnceTheWholeRackHasRunAgain) {
  const auto first = with(racks({6}), slow(in_first(6), 0.5)).run();
  EXPECT_EQ(sign_off({first, racks({6}).run()}).judgement.verdict, Verdict::pass);
  EXPECT_NE(sign_off({first, racks({2}).run()}).judgement.verdict, Verdict::pass);
}

// A sign-off keeps an old result that still speaks for a partner, though its other end has left the host.
TEST(DepartedParts, LeaveResultsThatCanStillBeJudged) {
  for (const char* metric : {"none", "nvlink", "rails", "rdma", "nccl"}) {
    Fleet fleet = racks({2, 2}, {"nvlink", "rdma", "nccl", "rails"}, "", 2);
    fleet.faults = {slow(
        [&](const Task& task) { return of_metric(metric)(task) && std::ranges::count(task.hosts, 1U) > 0; },
        0.4)};
    shakedown::Run without_gpu = fleet.run();
    shakedown::Run without_nic = without_gpu;
    without_gpu.inventory.hosts[1].gpus.pop_back();
    without_nic.inventory.hosts[1].nics.pop_back();
    EXPECT_EQ(Judged{without_gpu}.hosts[1], 'F') << metric;
    EXPECT_EQ(Judged{without_nic}.hosts[1], 'F') << metric;
  }
}

}  // namespace
}  // namespace shakedown::fleets
