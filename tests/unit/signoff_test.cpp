#include "judge/signoff.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <random>

#include "core/error.hpp"
#include "judged_fleet.hpp"
#include "model/fabric.hpp"
#include "model/origins.hpp"
#include "model/result_readings.hpp"
#include "model/serialize.hpp"
#include "model/sites.hpp"
#include "switched_fleet.hpp"
#include "tests/unit/order_fleet.hpp"

namespace shakedown::fleets {
namespace {

using Runs = std::vector<Run>;

void set_guid(Nic& nic, const std::string& guid) {
  NicState state = state_of(nic);
  state.guid = guid;
  nic.facts = encode(state);
}

// Makes the fleet those hosts of a delivery, which have the same parts in every run.
void identify(Fleet& fleet, const std::vector<int>& numbers) {
  for (std::size_t at = 0; at < numbers.size(); ++at) {
    Host& host = fleet.inventory.hosts[at];
    host.name = fmt::format("node{}", numbers[at]);
    for (Gpu& gpu : host.gpus) gpu.uuid = fmt::format("GPU-{}-{}", numbers[at], gpu.index);
    for (Nic& nic : host.nics) set_guid(nic, fmt::format("guid-{}-{}", numbers[at], nic.index));
  }
}

Fleet nodes(const std::vector<int>& numbers, std::vector<std::string> suites = {"copy", "nccl", "rails"},
            int gpus = 2) {
  Fleet fleet{static_cast<int>(numbers.size()), gpus, std::move(suites),
              "^cpu_to_gpu._by_dma|^gpu._to_gpu._.*dma|all_reduce|rail|bf16"};
  identify(fleet, numbers);
  return fleet;
}

// Four hosts under each leaf. With fewer than four uplinks, each flow gets only a share of its NIC's speed.
SwitchedFleet under_leaves(const std::vector<int>& numbers, int uplinks, View view = View::dump) {
  SwitchedFleet fleet{static_cast<int>(numbers.size()),
                      2,
                      {4, uplinks, uplinks, sim::Routing::adaptive},
                      view,
                      {"rdma", "uplinks"}};
  identify(fleet, numbers);
  return fleet;
}

const std::vector<int> twelve{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};

Fleet all_six() { return nodes({1, 2, 3, 4, 5, 6}); }

Fleet with(Fleet fleet, Fault fault) {
  fleet.faults.push_back(std::move(fault));
  return fleet;
}

Fleet with_gpu(Fleet fleet, std::size_t host, std::size_t gpu, const std::string& uuid) {
  fleet.inventory.hosts[host].gpus[gpu].uuid = uuid;
  return fleet;
}

Run cut(Run run, std::size_t finished) {
  run.took.reset();
  for (std::size_t task = finished; task < run.results.size(); ++task) run.results[task] = {.reason = "cut"};
  return run;
}

Judged sign_off(const Runs& runs, const JsonText& order = {}) {
  std::vector<std::string> names;
  while (names.size() < runs.size()) names.push_back(fmt::format("run{}", names.size() + 1));
  return Judged{judge::join_runs(
      names, [&](std::size_t index) { return runs[index]; }, order)};
}

std::string refusal_of(const Runs& runs) {
  try {
    sign_off(runs);
  } catch (const UsageError& error) {
    return error.what();
  }
  return "";
}

std::string unchecked_uplinks(const Judged& judged) {
  std::string all;
  for (const NotChecked& one : judged.judgement.not_checked) {
    if (one.what.find("uplinks") != std::string::npos) all += one.what + ": " + one.reason + "\n";
  }
  return all;
}

const Fault slow_link = slow(through(1, 0, Resource::pcie), 0.5);
const Fault wrong_data = broken(through(1, 1, Resource::pcie), Kind::corrupt);

TEST(Signoff, OfOneRunGivesItsVerdicts) {
  for (const Fleet& fleet : {all_six(), with(all_six(), slow_link), with(all_six(), wrong_data)}) {
    const Judged alone{fleet};
    const Judged joined = sign_off({alone.run});
    EXPECT_EQ(joined.failures, alone.failures);
    EXPECT_EQ(joined.hosts, alone.hosts);
    EXPECT_EQ(joined.run.tasks.size(), alone.run.tasks.size());
  }
}

TEST(Signoff, TheLatestEvidenceCountsAndIsNamed) {
  const Judged repaired = sign_off({with(all_six(), slow_link).run(), nodes({2, 5}).run()});
  EXPECT_TRUE(repaired.is_clean()) << repaired.text();
  for (std::size_t task = 0; task < repaired.run.tasks.size(); ++task) {
    const std::vector<std::size_t>& hosts = repaired.run.tasks[task].hosts;
    if (hosts.size() > 1) continue;
    EXPECT_EQ(origin_of(repaired.run, task)->name, hosts[0] == 1 || hosts[0] == 4 ? "run2" : "run1");
  }
  const Judged worn = sign_off({all_six().run(), with(nodes({5, 2}), slow_link).run()});
  EXPECT_EQ(worn.hosts, "PFPPPP");
  EXPECT_TRUE(worn.says("(from run2)"));
}

TEST(Signoff, ARunThatDoesNotRepeatTheFaultyTestClearsNothing) {
  Fleet smaller = nodes({2, 5});
  smaller.options.sizes = {64 * MiB};
  Fleet without_gpus = nodes({2, 5});
  without_gpus.options = {.suites = {"memory"}, .host_only = true};
  for (Host& host : without_gpus.inventory.hosts) host.gpus.clear();
  const shakedown::Run first = with(all_six(), slow_link).run();
  for (const shakedown::Run& later : {nodes({2, 5}, {"gemm"}).run(), nodes({3, 5}).run(), smaller.run(),
                                      without_gpus.run(), cut(nodes({2, 5}).run(), 1000)})
    EXPECT_EQ(sign_off({first, later}).failures, Places{"node2 gpu0 slow"});
}

TEST(Signoff, ASwappedGpuLosesTheOldOnesResultsGoodAndBad) {
  const shakedown::Run first = with(all_six(), wrong_data).run();
  EXPECT_TRUE(sign_off({first, with_gpu(nodes({2, 5}), 0, 1, "GPU-new").run()}).is_clean());
  for (const shakedown::Run& before : {first, all_six().run()}) {
    const Judged untried = sign_off({before, with_gpu(nodes({2, 5}, {"gemm"}), 0, 1, "GPU-new").run()});
    EXPECT_EQ(untried.hosts, "PIPPPP");
    EXPECT_EQ(untried.judgement.verdict, Verdict::incomplete);
  }
}

TEST(Signoff, ASwappedGpuOwesEverySuiteThatTheOldOneHad) {
  const Runs runs{all_six().run(), nodes({1, 2, 3, 4, 5, 6}, {"gemm"}).run(),
                  with_gpu(nodes({2, 5}), 0, 1, "GPU-new").run()};
  EXPECT_EQ(sign_off(runs).hosts, "PIPPPP");
}

TEST(Signoff, WrongDataStaysWithItsGpuWhereverItGoes) {
  const shakedown::Run first = with(all_six(), wrong_data).run();
  EXPECT_EQ(sign_off({first, all_six().run()}).failures, Places{"node2 gpu1 corrupt"});
  const Judged moved =
      sign_off({first, with_gpu(with_gpu(nodes({2, 5}), 0, 1, "GPU-5-0"), 1, 0, "GPU-2-1").run()});
  EXPECT_EQ(moved.failures, Places{"node5 gpu0 corrupt"});
  EXPECT_EQ(moved.hosts, "PPPPFP");
  EXPECT_TRUE(moved.says("GPU-2-1 has not been replaced since run1"));
  const Runs refitted{first, with_gpu(nodes({2, 5}), 0, 1, "GPU-new").run(),
                      with_gpu(nodes({3, 4}), 0, 0, "GPU-2-1").run()};
  EXPECT_EQ(sign_off(refitted).failures, Places{"node3 gpu0 corrupt"});
}

TEST(Signoff, WrongDataStaysWithItsNic) {
  const shakedown::Run first = with(all_six(), broken(through(1, 1, Resource::nic), Kind::corrupt)).run();
  Fleet retest = nodes({2, 5});
  EXPECT_TRUE(sign_off({first, retest.run()}).failures.contains("node2 nic1 corrupt"));
  set_guid(retest.inventory.hosts[0].nics[1], "guid-new");
  const Judged swapped = sign_off({first, retest.run()});
  EXPECT_EQ(swapped.judgement.verdict, Verdict::pass) << swapped.hosts << swapped.text();
  set_guid(retest.inventory.hosts[1].nics[0], "guid-2-1");
  EXPECT_EQ(sign_off({first, retest.run()}).failures, Places{"node5 nic0 corrupt"});
}

TEST(Signoff, WrongDataWithSeveralSuspectsStaysUntilOneIsReplaced) {
  const auto once = [](const Task& task) {
    return task.hosts == std::vector<std::size_t>{1} && task.test->name == "all_reduce_in_host" &&
           !task.retest_of;
  };
  const shakedown::Run first = with(all_six(), broken(once, Kind::corrupt)).run();
  EXPECT_EQ(sign_off({first, all_six().run()}).failures, Places{"node2 corrupt"});
  const Judged swapped = sign_off({first, with_gpu(all_six(), 1, 0, "GPU-new").run()});
  EXPECT_EQ(swapped.judgement.verdict, Verdict::pass);
  EXPECT_EQ(swapped.warnings, Places{"node2 corrupt"});
}

TEST(Signoff, ASlowNicIsClearedOnlyWithAPartner) {
  const shakedown::Run first = with(all_six(), slow(through(1, 0, Resource::nic), 0.5)).run();
  EXPECT_EQ(sign_off({first, nodes({2}).run()}).failures, Places{"node2 nic0 slow"});
  const Judged repaired = sign_off({first, nodes({2, 5}).run()});
  EXPECT_TRUE(repaired.is_clean()) << repaired.hosts << repaired.text();
}

TEST(Signoff, ASlowPathIsClearedOnlyBetweenItsEnds) {
  const auto is_the_path = [](const Task& task) { return task.hosts.size() == 2 && between(0, 1)(task); };
  Fleet fleet = with(nodes({1, 2, 3, 4}), slow(is_the_path, 0.5));
  const shakedown::Run first = fleet.run();
  EXPECT_EQ(sign_off({first, nodes({1, 3}).run(), nodes({2, 4}).run()}).judgement.verdict, Verdict::fail);
  EXPECT_TRUE(sign_off({first, nodes({2, 1}).run()}).is_clean());
}

TEST(Signoff, ARailIsClearedWithTheHostsInAnyOrder) {
  const auto on_the_rail = [](const Task& task) { return task.test->name == "rail1_sendrecv"; };
  const shakedown::Run first = with(all_six(), slow(on_the_rail, 0.5)).run();
  EXPECT_NE(sign_off({first, nodes({1, 2}).run()}).judgement.verdict, Verdict::pass);
  const Judged repaired = sign_off({first, nodes({3, 1, 6, 2, 5, 4}).run()});
  EXPECT_TRUE(repaired.is_clean()) << repaired.text();
}

TEST(Signoff, TheOrdersHostCountAppliesToTheUnion) {
  const JsonText order = JsonText::from_text(R"({"hosts":6})");
  Fleet first = nodes({1, 2, 3, 4});
  first.order = order.text();
  Fleet rest = nodes({5, 6});
  EXPECT_TRUE(sign_off({first.run(), rest.run()}, order).is_clean());
  first.options.partial = true;
  EXPECT_EQ(sign_off({first.run(), nodes({4, 5}).run()}, order).failures, Places{"run missing"});
}

TEST(Signoff, ALateHostOwesWhatTheOthersHaveBeenThrough) {
  const Runs runs{nodes({1, 2, 3, 4}).run(), nodes({1, 2, 3, 4}, {"gemm"}).run(), nodes({4, 5}).run()};
  EXPECT_EQ(sign_off(runs).hosts, "PPPPI");
}

TEST(Signoff, AHostThatDiedPassesOnceItHasHadAllOfThatRun) {
  shakedown::Run first = with(all_six(), [](const shakedown::Run& /*run*/, const Task& task, Result& result) {
                           if (std::ranges::count(task.hosts, 2) > 0) result = {.reason = "node3 was lost"};
                         }).run();
  first.notes.push_back({.severity = Severity::fail, .kind = Kind::hang, .host = 2, .message = "silent"});
  EXPECT_EQ(sign_off({first, nodes({3, 1}, {"copy"}).run()}).failures, Places{"node3 hang"});
  EXPECT_EQ(sign_off({first, nodes({3}).run()}).failures, Places{"node3 hang"});
  const Judged back = sign_off({first, nodes({3, 1}).run()});
  EXPECT_TRUE(back.is_clean()) << back.hosts << back.text();
  EXPECT_TRUE(back.lists_unchecked("collectives over all hosts"));
}

TEST(Signoff, ARunThatWasCutLeavesOnlyItsOwnHostsIncompleteUntilItIsRepeated) {
  EXPECT_EQ(sign_off({all_six().run(), cut(nodes({2, 5}).run(), 1000)}).hosts, "PIPPIP");
  const shakedown::Run first = cut(all_six().run(), 10);
  EXPECT_EQ(sign_off({first, nodes({1, 2, 3, 4, 5, 6}, {"copy"}).run()}).hosts, "IIIIII");
  const Judged repeated = sign_off({first, nodes({6, 1, 3}).run(), nodes({2, 5, 4}).run()});
  EXPECT_TRUE(repeated.is_clean()) << repeated.hosts << repeated.text();
}

TEST(Signoff, CountersAreReadWithinEachRun) {
  order_test::Fleet soak{3, 2};
  soak.run.took = soak.soak_time = Seconds{3600};
  for (auto& host : soak.gpus) host[0].soak_tflops = host[1].soak_tflops = {700, 700};
  order_test::Fleet check{3, 2};
  soak.gpus[0][0].before.counters["pcie_replays"] = soak.gpus[0][0].after.counters["pcie_replays"] = 1e6;
  EXPECT_EQ(sign_off({soak.to_run(), check.to_run()}).failures, Places{});
  soak.gpus[1][1].after.counters["ecc_uncorrected"] = 2;
  EXPECT_EQ(sign_off({soak.to_run(), check.to_run()}).failures, Places{"node2 gpu1 errors"});
}

TEST(Signoff, TakesTheNewestDumpOfTheFabricAndFindsEveryHostInIt) {
  const auto cabled = [](Fleet fleet, Fabric fabric) {
    set_guid(fleet.inventory.hosts[0].nics[1],
             "0000:0000:0000:00a" + fleet.inventory.hosts[0].name.substr(4));
    shakedown::Run run = fleet.run();
    run.inventory.fabric = std::make_shared<const Fabric>(std::move(fabric));
    return run;
  };
  const Fabric dump{
      .origin = "new",
      .adapters = {{.guid = "00000000000000a1"}, {.host_name = "node2"}, {.host = 0, .nic = 0}}};
  const Judged joined = sign_off({cabled(nodes({1, 2, 3}), {.origin = "old"}), cabled(nodes({3, 4}), dump),
                                  cabled(nodes({3, 4}), {.source = FabricSource::slurm_tree})});
  const Fabric& fabric = *joined.run.inventory.fabric;
  ASSERT_EQ(fabric.origin, "new");
  for (std::size_t host = 0; host < 3; ++host) EXPECT_EQ(fabric.adapters[host].host, host);
  EXPECT_EQ(fabric.adapters[0].nic, 1);
}

TEST(Signoff, APartnerThatPassedOwesNothingForTheResultsThatBadHostsSpoiled) {
  Fleet fleet = all_six();
  for (const std::size_t host : {0U, 2U, 4U})
    fleet.faults.push_back(slow(through(host, 0, Resource::nic), 0.5));
  const Judged first{fleet};
  ASSERT_EQ(first.hosts, "FPFPFP");
  const Judged repaired = sign_off({first.run, nodes({1, 3, 5}).run()});
  EXPECT_TRUE(repaired.is_clean()) << repaired.hosts << repaired.text();
}

TEST(Signoff, ARetestInTheFullProfileAnswersAQuickRun) {
  Fleet retest = nodes({2, 5});
  retest.options.profile = Profile::full;
  const Judged swapped = sign_off({all_six().run(), with_gpu(retest, 0, 1, "GPU-new").run()});
  EXPECT_TRUE(swapped.is_clean()) << swapped.hosts << swapped.text();

  const Filter at_one_size = [](const Task& task) {
    return task.hosts == std::vector<std::size_t>{1} && task.test->name.ends_with("_at_1MiB");
  };
  const Judged crashed{with(all_six(), broken(at_one_size, Kind::crash))};
  ASSERT_EQ(crashed.hosts[1], 'F');
  const Judged repaired = sign_off({crashed.run, retest.run()});
  EXPECT_TRUE(repaired.is_clean()) << repaired.hosts << repaired.text();
}

TEST(Signoff, TheFullProfileHasEveryTestThatNewPartsOweToAQuickRun) {
  Fleet quick{4, 8};
  identify(quick, {1, 2, 3, 4});
  Fleet retest{2, 8};
  identify(retest, {2, 3});
  retest.options.profile = Profile::full;
  for (Gpu& gpu : retest.inventory.hosts[0].gpus) gpu.uuid += "-new";
  for (Nic& nic : retest.inventory.hosts[0].nics) set_guid(nic, state_of(nic).guid + "-new");
  const Judged joined = sign_off({quick.run(), retest.run()});
  for (std::size_t task = 0; task < joined.run.tasks.size(); ++task)
    EXPECT_NE(joined.run.results[task].status, Status::not_run) << joined.run.tasks[task].test->name;
  EXPECT_EQ(joined.hosts, "PPPP");
}

TEST(Signoff, ASwappedPartLeavesWhatWasSeenOfTheUplinks) {
  for (const int uplinks : {4, 2}) {
    const shakedown::Run first = under_leaves(twelve, uplinks).run();
    SwitchedFleet retest = under_leaves({7, 8}, uplinks, View::none);
    retest.inventory.hosts[0].gpus[1].uuid = "GPU-new";
    set_guid(retest.inventory.hosts[0].nics[0], "guid-new");
    const Judged joined = sign_off({first, retest.run()});
    EXPECT_TRUE(joined.is_clean()) << uplinks << joined.hosts << joined.text();
    EXPECT_EQ(unchecked_uplinks(joined), "") << uplinks;

    // Without a partner, the new parts have no speed to compare the old flows with.
    retest = under_leaves({7}, uplinks, View::none);
    retest.inventory.hosts[0].gpus[1].uuid = "GPU-new";
    const Judged alone = sign_off({first, retest.run()});
    EXPECT_EQ(alone.failures, Places{}) << uplinks << alone.text();
    EXPECT_EQ(alone.hosts, "PPPPPPIPPPPP");
  }
}

TEST(Signoff, AMendedNicIsNotHeldAgainstItsLeaf) {
  for (const Fault& fault : {slow(through_cable(6, 1), 0.5), broken(through_cable(6, 1), Kind::crash)}) {
    SwitchedFleet fleet = under_leaves(twelve, 4);
    fleet.faults = {fault};
    const Judged first{fleet.run()};
    ASSERT_EQ(first.hosts[6], 'F') << first.text();
    const Judged joined = sign_off({first.run, under_leaves({7, 8}, 4, View::none).run()});
    EXPECT_TRUE(joined.is_clean()) << joined.hosts << joined.text();
  }
}

TEST(Signoff, APortThatWasDownOwesOnlyARetestWithOnePartner) {
  const auto with_port_down = [](SwitchedFleet fleet, std::size_t host) {
    Nic& nic = fleet.inventory.hosts[host].nics[1];
    NicState state = state_of(nic);
    state.port_state = "DOWN";
    nic.facts = encode(state);
    nic.active = false;
    return fleet.run();
  };
  const Judged first{with_port_down(under_leaves(twelve, 4), 6)};
  ASSERT_EQ(first.hosts, "PPPPPPFPPPPP");
  const SwitchedFleet retest = under_leaves({7, 8}, 4, View::none);
  const Judged mended = sign_off({first.run, retest.run()});
  EXPECT_TRUE(mended.is_clean()) << mended.hosts << mended.text();
  EXPECT_EQ(sign_off({first.run, with_port_down(retest, 0)}).hosts[6], 'F');
  EXPECT_EQ(sign_off({first.run, under_leaves({7}, 4, View::none).run()}).hosts[6], 'I');
}

TEST(Signoff, AFaultThatShowedOnlyUnderALeafsLoadIsNotClearedByAPair) {
  SwitchedFleet fleet = under_leaves(twelve, 4);
  fleet.faults = {broken(
      [](const Task& task) { return is_uplink_flow(*task.test) && through_cable(6, 1)(task); }, Kind::crash)};
  const Judged first{fleet.run()};
  ASSERT_EQ(first.judgement.verdict, Verdict::fail);
  EXPECT_EQ(sign_off({first.run, under_leaves({7, 8}, 4, View::none).run()}).failures, first.failures);
  EXPECT_TRUE(sign_off({first.run, under_leaves(twelve, 4).run()}).is_clean());
}

TEST(Signoff, ASlowLeafIsClearedOnlyByAsFullALoad) {
  SwitchedFleet fleet = under_leaves(twelve, 4);
  fleet.tree.uplinks_down["leaf2_1"] = 1;
  const Judged first{fleet.run()};
  ASSERT_EQ(first.failures, Places{"leaf leaf2_1 slow"}) << first.text();

  // Each flow runs again between the same two hosts, but beside only one other.
  Runs by_halves{first.run};
  for (const std::vector<int>& half : {std::vector{1, 2, 5, 6, 9, 10}, std::vector{3, 4, 7, 8, 11, 12}}) {
    SwitchedFleet retest{6, 2, {2, 2, 2, sim::Routing::adaptive}, View::slurm, {"rdma", "uplinks"}};
    identify(retest, half);
    by_halves.push_back(retest.run());
    const auto is_a_flow = [](const Task& task) { return is_uplink_flow(*task.test); };
    ASSERT_TRUE(std::ranges::any_of(by_halves.back().tasks, is_a_flow));
  }
  EXPECT_EQ(sign_off(by_halves).failures, first.failures);

  // In another order, the hosts get other partners.
  const Judged mended = sign_off({first.run, under_leaves({2, 3, 4, 1, 7, 8, 5, 6, 9, 10, 11, 12}, 4).run()});
  EXPECT_TRUE(mended.is_clean()) << mended.text();
}

TEST(Signoff, RefusesRunsThatCannotBeJoined) {
  const shakedown::Run sound = nodes({1, 2}).run();
  const auto refusal_with = [&](auto spoil) {
    shakedown::Run run = sound;
    spoil(run.info);
    return refusal_of({run, sound});
  };
  using order_test::says;
  EXPECT_PRED2(says, refusal_with([](RunInfo& info) { info.started = "2027"; }), "oldest first");
  EXPECT_PRED2(says, refusal_with([](RunInfo& info) { info.source = Source::simulated; }), "simulated");
  EXPECT_PRED2(says, refusal_with([](RunInfo& info) { info.source = Source::imported; }), "imported");
  EXPECT_PRED2(says, refusal_of({sign_off({sound}).run, sound}), "in its place: run1");
  EXPECT_PRED2(says, refusal_of({shakedown::Run{}, sound}), "before it knew its hosts");
  Fleet other = nodes({1, 2});
  other.order = R"({"hosts":2})";
  const shakedown::Run two = other.run();
  other.order = R"({"hosts":1})";
  EXPECT_PRED2(says, refusal_of({two, other.run()}), "--expect");
}

// Each round retests a random few hosts, of which the faulty ones may have been mended.
TEST(Signoff, GivesEachHostTheVerdictOfItsLastRun) {
  const std::array resources{Resource::pcie, Resource::nic, Resource::peer_link};
  for (unsigned seed = 1; seed <= 70; ++seed) {
    std::mt19937 random{seed};
    std::vector<int> numbers{1, 2, 3, 4, 5, 6, 7, 8};
    std::string expected(numbers.size(), 'P');
    Runs runs;
    for (const int count : {8, 5, 4}) {
      Fleet fleet = nodes({numbers.begin(), numbers.begin() + count});
      const std::size_t hosts = fleet.inventory.hosts.size();
      fleet.seed = seed + static_cast<unsigned>(count);
      for (std::size_t faults = random() % (hosts / 2); faults > 0; --faults) {
        const std::size_t host = random() % hosts;
        fleet.faults.push_back(slow(through(host, 0, resources[random() % resources.size()]), 0.5));
      }
      const Judged alone{fleet};
      for (std::size_t host = 0; host < hosts; ++host)
        expected[static_cast<std::size_t>(numbers[host] - 1)] = alone.hosts[host];
      runs.push_back(alone.run);
      std::ranges::shuffle(numbers, random);
    }
    const Judged joined = sign_off(runs);
    EXPECT_EQ(joined.hosts, expected) << "seed " << seed << "\n" << joined.text();
  }
}

}  // namespace
}  // namespace shakedown::fleets
