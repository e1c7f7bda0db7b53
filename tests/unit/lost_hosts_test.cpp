#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "model/serialize.hpp"
#include "run/carried_counters.hpp"
#include "run/roll_call.hpp"

namespace shakedown::run {
namespace {

using Names = std::vector<std::string>;
using enum LastWord;

// One rank on each of node1, node2 and so on.
Aftermath launch_of(const std::vector<LastWord>& words, bool has_joined = true) {
  Aftermath aftermath;
  aftermath.answers.emplace();
  for (const LastWord word : words) {
    const std::string name = "node" + std::to_string(aftermath.roll.size() + 1);
    aftermath.roll.push_back({static_cast<int>(aftermath.roll.size()), name, has_joined ? name : "", word});
    aftermath.listed.push_back(name);
    aftermath.answers->emplace(name, name);
  }
  return aftermath;
}

Names lost_in(const Aftermath& aftermath, journal::History& history) {
  Names names;
  for (const journal::Loss& loss : find_losses(aftermath, history)) {
    names.push_back(loss.host);
    history.add_loss(loss);
  }
  return names;
}

Names lost_in(const Aftermath& aftermath) {
  journal::History history;
  return lost_in(aftermath, history);
}

TEST(RollCall, TheHostWithoutALastWordDied) {
  EXPECT_EQ(lost_in(launch_of({left, left, none, left})), Names{"node3"});
  EXPECT_EQ(lost_in(launch_of({none, left})), Names{"node1"});
  EXPECT_EQ(lost_in(launch_of({gave_up, none, gave_up}, false)), Names{"node2"});
}

TEST(RollCall, AJobThatWasKilledOrStoppedAsAWholeLosesNoHost) {
  EXPECT_EQ(lost_in(launch_of({none})), Names{});
  EXPECT_EQ(lost_in(launch_of({none, none, left, none})), Names{});
  EXPECT_EQ(lost_in(launch_of({left, left, left})), Names{});
}

TEST(RollCall, RanksThatTheLauncherKilledOnLosingAMachineAreNotLost) {
  Aftermath aftermath = launch_of({left, left, none, left, left, left});
  aftermath.answers->erase("node4");
  EXPECT_EQ(lost_in(aftermath), Names{"node4"});
  aftermath.answers.reset();
  EXPECT_EQ(lost_in(aftermath), Names{});
  EXPECT_EQ(lost_in(launch_of({left, left, none, left, none, none})), Names{});
}

TEST(RollCall, RanksThatRank0sAbortKilledAreNotLost) {
  EXPECT_EQ(lost_in(launch_of({named_loss, none, left})), Names{});
}

TEST(RollCall, Rank0IsLostIfMostHostsWaitedForItInVain) {
  EXPECT_EQ(lost_in(launch_of({left, orphaned, orphaned, none})), Names{"node1"});
  EXPECT_EQ(lost_in(launch_of({left, left, orphaned, left})), Names{});
}

TEST(RollCall, AHostThatNeverSignedIsLostOnlyIfTheOthersWereWaitingForIt) {
  for (const bool has_joined : {false, true}) {
    Aftermath aftermath = launch_of({left, left}, has_joined);
    aftermath.listed.emplace_back("node3");
    aftermath.answers = {{{"node1", "node1"}, {"node2", "node2"}, {"node3", "node3"}}};
    EXPECT_EQ(lost_in(aftermath), has_joined ? Names{} : Names{"node3"});
  }
}

TEST(RollCall, TheLaunchersMachineIsLostForNotSigningOnlyIfNoOtherIs) {
  Aftermath aftermath = launch_of({left, left, left, left, left}, false);
  aftermath.roll.erase(aftermath.roll.begin());
  EXPECT_EQ(lost_in(aftermath), Names{"node1"});
  aftermath.roll.pop_back();
  EXPECT_EQ(lost_in(aftermath), Names{"node5"});
}

TEST(RollCall, WhenMostMachinesCannotBeReachedNoneIsBlamedAndNoneIsLeft) {
  const Aftermath aftermath{.listed = {"node1", "node2", "node3"}, .answers = {{{"node1", "node1"}}}};
  EXPECT_EQ(lost_in(aftermath), Names{});
  EXPECT_EQ(machines_left(aftermath, {}), Names{});
}

TEST(RollCall, MachinesListedByAddressOrWithADomainAreMatchedToTheirHosts) {
  journal::History history;
  history.run.inventory.hosts = {{.name = "node1"}, {.name = "node2"}, {.name = "node3"}, {.name = "node4"}};
  history.become_ready(0);
  Aftermath aftermath = launch_of({left, none, left, left});
  aftermath.listed = {"NODE1.example.org", "10.0.0.2", "10.0.0.3", "10.0.0.4"};
  history.add_loss({"node2"});
  aftermath.answers = {{{"NODE1.example.org", "node1"}, {"10.0.0.2", "node2"}, {"10.0.0.3", "node3"}}};
  EXPECT_EQ(lost_in(aftermath, history), Names{"node4"});
  EXPECT_EQ(machines_left(aftermath, history), (Names{"NODE1.example.org", "10.0.0.3"}));
  EXPECT_FALSE(journal::is_same_host_name("node1", "node10"));
}

// One GPU, which began the run with these counters.
struct Counted {
  explicit Counted(Counters at_first) {
    Host& host = history.run.inventory.hosts.emplace_back(Host{.boot_id = "first"});
    host.gpus.emplace_back().facts = encode(GpuState{.counters = std::move(at_first)});
  }
  void resume(const std::string& boot_id, const Counters& fresh) {
    history.rejoinings[0] = rejoin(history, 0, boot_id, {{"gpu0", fresh}}, highest_counts(history)[0]);
  }
  Counters journalled(Counters read) {
    Result result{.details = Json{{"telemetry", Json::object()},
                                  {"state", encode(GpuState{.counters = std::move(read)})}}};
    carry_counters(history.rejoinings[0].carried, {0}, result);
    history.run.tasks.push_back({std::make_shared<const shakedown::Test>(shakedown::Test{.gpus = {0}}), {0}});
    history.run.results.push_back(result);
    return decode<GpuState>(result.details.parse()["state"]).counters;
  }

  journal::History history;
};

TEST(CarriedCounters, ErrorsFromBeforeARebootStandAndThoseOfTheBootDoNotCount) {
  Counted gpu{{{"pcie_replays", 500}, {"ecc_corrected", 0}}};
  gpu.journalled({{"pcie_replays", 700}, {"ecc_corrected", 4}});
  gpu.resume("second", {{"pcie_replays", 30}, {"ecc_corrected", 1}});
  EXPECT_EQ(gpu.journalled({{"pcie_replays", 130}, {"ecc_corrected", 1}}),
            (Counters{{"pcie_replays", 800}, {"ecc_corrected", 5}}));
  gpu.resume("second", {{"pcie_replays", 140}, {"ecc_corrected", 1}});
  EXPECT_EQ(gpu.journalled({{"pcie_replays", 150}}), (Counters{{"pcie_replays", 820}}));
}

TEST(CarriedCounters, PcieErrorsStandThoughTheBridgeThatCountedThemStartsAgainFromZero) {
  Counted gpu{{{"aer_correctable", 0}}};
  gpu.journalled({{"aer_correctable", 90}, {"aer_correctable@0000:16:01.0", 90}});
  gpu.resume("second", {{"aer_correctable", 0}});
  EXPECT_EQ(gpu.journalled({{"aer_correctable", 0}}), (Counters{{"aer_correctable", 90}}));
}

TEST(CarriedCounters, ARebootIsKnownEvenIfNoCounterFell) {
  Counted gpu{{{"nvlink_recoveries", 0}}};
  gpu.resume("second", {{"nvlink_recoveries", 2}});
  EXPECT_EQ(gpu.journalled({{"nvlink_recoveries", 2}}), (Counters{{"nvlink_recoveries", 0}}));
}

TEST(CarriedCounters, AReloadedDriverIsKnownByACounterThatFellAndRemappingsAreLeftAlone) {
  Counted gpu{{{"pcie_replays", 500}, {"remapped_rows", 1}, {"remap_pending", 1}}};
  gpu.resume("first", {{"pcie_replays", 0}, {"remapped_rows", 2}, {"remap_pending", 0}});
  EXPECT_EQ(gpu.journalled({{"pcie_replays", 200}, {"remapped_rows", 2}, {"remap_pending", 0}}),
            (Counters{{"pcie_replays", 700}, {"remapped_rows", 2}, {"remap_pending", 0}}));
}

}  // namespace
}  // namespace shakedown::run
