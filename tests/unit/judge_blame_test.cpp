#include <nlohmann/json.hpp>
#include <random>

#include "judged_fleet.hpp"
#include "model/localize.hpp"
#include "model/readings.hpp"
#include "model/serialize.hpp"

namespace shakedown::fleets {
namespace {

Filter on_rail(int gpu) {
  return [gpu](const Task& task) {
    return task.test->resource == Resource::nic && task.test->gpus.front() == gpu;
  };
}

Filter at_first(Filter filter) {
  return [filter = std::move(filter)](const Task& task) { return !task.retest_of && filter(task); };
}

Fleet all_pairs(int hosts) {
  return {
      hosts, {.gpus = 2, .gpu_model = "H100"}, {.profile = Profile::full, .suites = {"rails", "network"}}};
}

TEST(Blame, ARailThatIsSlowOnEveryHostIsOneFindingAndFailsNoHost) {
  Fleet fleet{6, 4, {"nccl", "rails"}};
  fleet.faults = {slow(on_rail(2), 0.5), slow(of_metric("nccl/all_reduce/over"), 0.25)};
  const Judged judged{fleet};
  EXPECT_EQ(judged.failures, Places{"rail rail2 slow"});
  EXPECT_EQ(judged.warnings, Places{});
  EXPECT_EQ(judged.hosts, "IIIIII");
  EXPECT_EQ(judged.judgement.findings.front().hosts.size(), 6U);
}

TEST(Blame, AllRailsSlowEverywhereAreOneFinding) {
  Fleet fleet{4, 3, {"rails"}};
  fleet.faults = {slow(of_metric("rails"), 0.56)};
  const Judged judged{fleet};
  EXPECT_EQ(judged.failures, Places{"rail every rail slow"});
  EXPECT_TRUE(judged.says("GPUDirect"));
}

TEST(Blame, SlowPathsBetweenTwoGroupsAreOneFindingAndFailNoHost) {
  for (const std::set<std::size_t>& group :
       {std::set<std::size_t>{0, 1, 2, 3, 4, 5, 6, 7}, {15, 16}, {1, 3, 4, 8, 11, 12, 15}}) {
    for (Fleet fleet : {all_pairs(17), Fleet{17, 2, {"rails", "network"}}}) {
      fleet.faults = {slow(leaving(group), 0.25)};
      const Judged judged{fleet};
      ASSERT_EQ(judged.failures.size(), 1U) << judged.text();
      EXPECT_TRUE(judged.failures.begin()->starts_with("path between"));
      EXPECT_EQ(judged.hosts, std::string(17, 'P'));
    }
  }
}

TEST(Blame, ABadHostIsNamedBesideTwoGroups) {
  Fleet fleet = all_pairs(12);
  fleet.faults = {slow(leaving({0, 1, 2, 3, 4}), 0.25), slow(leaving({7}), 0.5)};
  EXPECT_EQ(Judged{fleet}.hosts, "PPPPPPPFPPPP");
}

TEST(Blame, PairsThatAreFasterUnderOneSwitchFailNobody) {
  for (const std::set<std::size_t>& group : {std::set<std::size_t>{0, 1, 2, 3, 4}, {0, 1, 2}, {8, 9}}) {
    for (const double share : {0.95, 0.91, 0.895}) {
      for (Fleet fleet : {all_pairs(10), Fleet{10, 2, {"rails", "network"}}}) {
        fleet.faults = {slow(leaving(group), share)};
        const Judged judged{fleet};
        EXPECT_EQ(judged.hosts, std::string(10, 'P')) << judged.text();
        EXPECT_EQ(judged.judgement.verdict, Verdict::pass);
        EXPECT_LE(judged.warnings.size(), 1U) << judged.text();
      }
    }
  }
}

TEST(Blame, ANicThatIsALittleSlowWithEveryPartnerFails) {
  Fleet fleet{4, 4, {"rails"}};
  fleet.faults = {slow(through(2, 1, Resource::nic), 0.92)};
  const Judged judged{fleet};
  EXPECT_EQ(judged.failures, Places{"node3 nic1 slow"});
  EXPECT_EQ(judged.hosts, "PPFP");
}

TEST(Blame, TwoHostsAloneCannotBeToldApart) {
  Fleet fleet{2, 4, {"rails"}};
  fleet.faults = {slow(through(1, 1, Resource::nic), 0.5)};
  const Judged judged{fleet};
  EXPECT_EQ(judged.failures, Places{"node1-node2 slow"});
  EXPECT_EQ(judged.hosts, "II");
  EXPECT_TRUE(judged.says("not enough evidence"));
}

TEST(Blame, NamesSlowHostsAndPathsInAnyFleet) {
  std::mt19937 random{1};
  for (unsigned round = 0; round < 150; ++round) {
    const std::size_t hosts = 3 + random() % 12;
    const std::size_t bad = random() % hosts;
    const std::size_t other = (bad + 1 + random() % (hosts - 1)) % hosts;
    const bool is_path = round % 3 == 0;
    const bool two_hosts = round % 3 == 1 && hosts >= 6;
    Fleet fleet{static_cast<int>(hosts), 1, {"network"}, "bandwidth"};
    fleet.options.profile = is_path || round % 2 == 0 ? Profile::full : Profile::quick;
    fleet.seed = round;
    const auto name = [](std::size_t host) { return "node" + std::to_string(host + 1); };
    Places expected{is_path ? name(std::min(bad, other)) + "-" + name(std::max(bad, other)) + " slow"
                            : name(bad) + " slow"};
    fleet.faults = {slow(is_path ? between(bad, other) : leaving({bad}), 0.8)};
    if (two_hosts) {
      expected.insert(name(other) + " slow");
      fleet.faults.push_back(slow(leaving({other}), 0.8));
    }
    EXPECT_EQ(Judged{fleet}.failures, expected) << "round " << round << ", " << hosts << " hosts";
  }
}

TEST(Coverage, ANicThatWasNeverSeenWorkingLeavesItsHostIncomplete) {
  Fleet fleet{2, 4, {"copy", "rails"}};
  fleet.faults = {slow(through(1, 3, Resource::nic), 0.5),
                  broken(through(0, 3, Resource::hbm), Kind::corrupt),
                  broken(through(0, 3, Resource::nic), Kind::corrupt)};
  EXPECT_EQ(Judged{fleet}.hosts, "FI");
}

TEST(Coverage, AHostThatMetOnlyBadPartnersIsTriedWithAGoodOne) {
  Fleet fleet{12, 1, {"rails"}};
  std::string expected(12, 'P');
  for (const Task& task : fleet.run().tasks) {
    if (task.hosts[0] != 0) continue;
    expected[task.hosts[1]] = 'F';
    fleet.faults.push_back(slow(through(task.hosts[1], 0, Resource::nic), 0.5));
  }
  EXPECT_EQ(Judged{fleet}.hosts, expected);
}

TEST(Coverage, AHostWhoseRunsWereCutShortWithSeveralPartnersIsIncomplete) {
  Fleet fleet = all_pairs(6);
  fleet.faults = {[](const shakedown::Run& /*run*/, const Task& task, Result& result) {
    if (between(0, 4)(task) || between(1, 4)(task) || between(2, 4)(task)) result = {.reason = "cut short"};
  }};
  EXPECT_EQ(Judged{fleet}.hosts, "PPPPIP");
}

TEST(Coverage, ARunWithNothingMeasuredNeverPasses) {
  shakedown::Run run{.took = Seconds{1}};
  EXPECT_EQ(judge::judge(run).verdict, Verdict::incomplete);
  run.inventory = Fleet{1, 1}.inventory;
  EXPECT_EQ(judge::judge(run).verdict, Verdict::incomplete);
}

TEST(Retests, KeepTheLoadThatTheFirstTestHad) {
  // The bottleneck shows only while another rail of the same hosts is busy.
  Fleet fleet{4, 4, {"rails"}};
  fleet.faults = {[](const shakedown::Run& run, const Task& task, Result& result) {
    const bool has_load =
        !run.tasks.empty() && run.tasks.back().step == task.step && run.tasks.back().hosts == task.hosts;
    if (has_load && through(1, 3, Resource::nic)(task)) result.value *= 0.5;
  }};
  EXPECT_EQ(Judged{fleet}.failures, Places{"node2 nic3 slow"});
}

TEST(Retests, SlowOnceAndThenNormalOnlyWarns) {
  for (const Resource resource : {Resource::hbm, Resource::peer_link, Resource::nic}) {
    Fleet fleet{4, 4, {"copy", "rails"}, "^gpu._(to|and)_gpu._|rail"};
    fleet.faults = {slow(at_first(through(1, 2, resource)), 0.5)};
    const Judged judged{fleet};
    EXPECT_EQ(judged.hosts, "PPPP");
    EXPECT_EQ(judged.warnings, Places{resource == Resource::nic ? "node2 nic2 flaky" : "node2 gpu2 flaky"});
  }
}

TEST(Retests, ThatOlderJournalsMadeOnlyWithNewPartnersStillCount) {
  for (const double again : {46.5, 20.0}) {
    shakedown::Run run = Fleet{8, 1, {"rails"}}.run();
    for (std::size_t task = 0, partner = 1, planned = run.tasks.size(); task < planned; ++task) {
      if (run.tasks[task].hosts[0] != 0) continue;
      run.results[task].value = 20;
      run.tasks.push_back({run.tasks[task].test, {0, partner}, task});
      run.results.push_back({.status = Status::measured, .value = again});
      partner += 2;
    }
    const Judged judged{run};
    EXPECT_EQ(judged.failures, again == 20.0 ? Places{"node1 nic0 slow"} : Places{});
    EXPECT_FALSE(judged.is_clean());
  }
}

TEST(Retests, APassingEpisodeDoesNotHideALastingFault) {
  Fleet fleet{1, 4, {"copy"}};
  const Filter link = through(0, 1, Resource::peer_link);
  const Filter by_sm = of_metric("copy/gpu_to_gpu/sm");
  fleet.faults = {slow(at_first([&](const Task& task) { return link(task) && !by_sm(task); }), 0.3),
                  slow([&](const Task& task) { return link(task) && by_sm(task); }, 0.9)};
  EXPECT_EQ(Judged{fleet}.failures, Places{"node1 gpu1 slow"});
}

TEST(Retests, ComeBeforeAWarningBecomesAFailure) {
  Fleet fleet{1, 4, {"gemm"}};
  const Fault blip = [](const shakedown::Run& /*run*/, const Task& task, Result& result) {
    if (task.test->gpus.front() == 1 && task.step == 0)
      result.details =
          Json{{"telemetry", encode(Telemetry{.readings = 10, .throttled = {{"hardware_slowdown", 1}}})}};
  };
  fleet.faults = {blip, slow(at_first(through(0, 1, Resource::compute)), 0.7)};
  EXPECT_EQ(Judged{fleet}.warnings, Places{"node1 gpu1 throttled"});
  EXPECT_EQ(Judged{fleet}.hosts, "P");
  fleet.faults = {blip, slow(through(0, 1, Resource::compute), 0.7)};
  EXPECT_EQ(Judged{fleet}.failures, Places{"node1 gpu1 throttled"});
}

TEST(Retests, AreQuotedOnlyForTheTestThatTheFindingQuotes) {
  Fleet fleet{1, 8, {"copy"}};
  fleet.faults = {slow(through(0, 5, Resource::pcie), 0.92)};
  const Judged judged{fleet};
  const std::string text = judged.text();
  const std::string lead = "measured again: ";
  ASSERT_TRUE(judged.says(lead));
  std::size_t digits = 0;
  const std::string rest = text.substr(text.find(lead) + lead.size());
  EXPECT_NEAR(std::stod(rest, &digits), judged.judgement.findings.front().measured.value(), 1.5);
  EXPECT_EQ(rest.at(digits), ';');
}

// The first member sees the wrong data, whoever sent it.
Fault corrupts_collectives(const Filter& sender) {
  return [sender](const Run& /*run*/, const Task& task, Result& result) {
    if (!sender(task)) return;
    const std::string witness = gpu_part(task.test->gpus.empty() ? 0 : task.test->gpus.front());
    result = {.status = Status::failed, .fault = Kind::corrupt, .suspects = {{task.hosts.front(), witness}}};
  };
}

TEST(WrongData, InACollectiveIsTracedToItsSender) {
  for (int gpu = 0; gpu < 8; ++gpu) {
    Fleet fleet{3, 8, {"nccl"}};
    fleet.faults = {corrupts_collectives(through(1, gpu, Resource::peer_link))};
    EXPECT_EQ(Judged{fleet}.failures, Places{"node2 gpu" + std::to_string(gpu) + " corrupt"});
  }
}

TEST(WrongData, OnlyBetweenHostsIsTracedToTheSendersNic) {
  Fleet fleet{5, 2, {"copy", "nccl", "rails"}};
  fleet.faults = {corrupts_collectives(through(3, 1, Resource::nic))};
  const Judged judged{fleet};
  EXPECT_EQ(judged.failures, Places{"node4 nic1 corrupt"});
  EXPECT_EQ(judged.hosts, "PPPFP");
}

TEST(WrongData, SeenOnceBetweenTwoHostsClearsNeither) {
  Fleet fleet{4, 1, {"rails"}};
  fleet.faults = {corrupts_collectives(between(1, 2))};
  EXPECT_EQ(Judged{fleet}.hosts, "PIIP");
}

// Spoils the copies between gpu1 and the memory of these NUMA nodes.
Judged with_wrong_host_copies(const std::set<std::string>& nodes) {
  Fleet fleet{1, 8, {"copy"}, "^(cpu_to_gpu.|gpu._to_cpu)_by_dma_under"};
  fleet.faults.emplace_back([=](const Run& /*run*/, const Task& task, Result& result) {
    for (const std::string& node : nodes) {
      if (std::ranges::is_permutation(task.test->parts, std::vector<std::string>{"gpu1", node}))
        result = {.status = Status::failed, .fault = Kind::corrupt, .suspects = {{0, "gpu1"}, {0, node}}};
    }
  });
  return Judged{fleet};
}

TEST(WrongData, WithOneNodesMemoryAloneAsksForItToBeTestedFirst) {
  const Judged one_node = with_wrong_host_copies({"numa0"});
  EXPECT_EQ(one_node.failures, Places{"node1 gpu1 corrupt"});
  EXPECT_TRUE(one_node.says("only with the memory of numa0, so test that memory"));
  const Judged both_nodes = with_wrong_host_copies({"numa0", "numa1"});
  EXPECT_EQ(both_nodes.failures, Places{"node1 gpu1 corrupt"});
  EXPECT_FALSE(both_nodes.says("test that memory"));
}

TEST(WrongData, BetweenAllPcieGpusIsOneFindingThatNamesTheIommu) {
  Fleet fleet{1, {.gpus = 4, .gpu_model = "H100 PCIe", .nvlinks = 0}, {.suites = {"copy"}}};
  fleet.faults = {
      broken([](const Task& task) { return task.test->resource == Resource::peer_link; }, Kind::corrupt)};
  const Judged judged{fleet};
  EXPECT_EQ(judged.failures, Places{"node1 corrupt"});
  EXPECT_TRUE(judged.says("IOMMU or ACS"));
}

TEST(Crashes, OfAllAHostsGpusAlikeAreOneFindingOnTheHost) {
  Fleet fleet{1, 8, {"nccl"}};
  fleet.faults = {broken(of_metric("nccl"), Kind::crash)};
  EXPECT_EQ(Judged{fleet}.failures, Places{"node1 crash"});
}

TEST(Localize, AccountsForEveryBadObservationOnceWhateverItsOrder) {
  std::mt19937 random{3};
  for (int round = 0; round < 400; ++round) {
    std::vector<Observation> observations(1 + random() % 40);
    for (Observation& observation : observations) {
      std::set<Component> route;
      for (auto count = 1 + random() % 8 / 7 + random() % 8 / 3 % 2; count > 0; --count)
        route.insert(
            part_of(random() % 5, static_cast<ComponentKind>(random() % 4), static_cast<int>(random() % 2)));
      observation = {{route.begin(), route.end()}, random() % 3 == 0, random() % 4};
    }
    const Trouble trouble = round % 2 == 0 ? Trouble::fault : Trouble::slowness;
    std::vector<int> times_blamed(observations.size());
    std::set<std::vector<Component>> blamed;
    for (const Blame& blame : localize(observations, trouble)) {
      blamed.insert(blame.components);
      for (const std::size_t observation : blame.observations) ++times_blamed[observation];
    }
    for (std::size_t at = 0; at < observations.size(); ++at)
      ASSERT_EQ(times_blamed[at], observations[at].is_bad ? 1 : 0);
    std::ranges::shuffle(observations, random);
    for (const Blame& blame : localize(observations, trouble)) ASSERT_TRUE(blamed.contains(blame.components));
  }
}

}  // namespace
}  // namespace shakedown::fleets
