#include <gtest/gtest.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "model/setup_error.hpp"
#include "run/task_result.hpp"

namespace shakedown::run {
namespace {

using Parts = std::vector<Suspect>;

template <typename Exception>
MemberOutcome thrown(const Exception& error) {
  return attempt([&]() -> Measurement { std::rethrow_exception(std::make_exception_ptr(error)); });
}

MemberOutcome measured(double value) {
  return attempt([&] { return Measurement{.value = value}; });
}

const HardwareFault launch_failure{"cudaErrorLaunchFailure", "see the kernel log"};
const RemoteError lost_peer{"the peer has gone", "see the other host"};

// A collective with a deadline of 60 s, whose workers all started at time 0.
struct Collective : ActiveTask {
  Collective(std::size_t hosts, int gpus) {
    task.test = std::make_shared<const shakedown::Test>(
        shakedown::Test{.name = "all_reduce", .execution = Execution::worker_per_gpu, .elastic = true});
    limits = {Seconds{60}};
    connects = true;
    for (std::size_t host = 0; host < hosts; ++host) {
      inventory.hosts.push_back({.name = "node" + std::to_string(host + 1)});
      task.hosts.push_back(host);
      for (int gpu = 0; gpu < gpus; ++gpu) members.push_back({.assigned = {.host = host, .gpus = {gpu}}});
    }
    on_launch(Seconds{0});
    for (MemberState& member : members) on_started(member, Seconds{0});
  }

  void end(std::size_t member, MemberOutcome outcome, double at = 1) {
    on_ended(members.at(member), std::move(outcome), Seconds{at});
  }
  Result result() const { return final_result(*this, inventory); }
  std::string reason_at_deadline() const { return timeout_result(*this, inventory).reason; }

  Inventory inventory;
};

TEST(Attempt, OnlyAnErrorOfTheDeviceOrALinkIsACrash) {
  EXPECT_EQ(thrown(launch_failure).result.fault, Kind::crash);
  EXPECT_EQ(thrown(lost_peer).result.fault, Kind::crash);
  for (const MemberOutcome& outcome :
       {thrown(std::logic_error{"a bug"}), thrown(Error{"a bug", "mend it"})}) {
    EXPECT_EQ(outcome.result.status, Status::not_run);
    EXPECT_FALSE(outcome.result.fault);
    EXPECT_NE(outcome.result.reason.find("a bug"), std::string::npos);
    EXPECT_TRUE(outcome.spoils_worker);
  }
}

TEST(Attempt, AWorkersDeathIsACrashOnlyByACrashSignal) {
  for (const int signal : {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT})
    EXPECT_EQ(outcome_of_death("died", signal).result.fault, Kind::crash) << signal;
  for (const int signal : {SIGKILL, SIGPIPE, 0}) {
    const Result result = outcome_of_death("died", signal).result;
    EXPECT_TRUE(result.status == Status::not_run && !result.fault) << signal;
    EXPECT_EQ(result.reason.find("lack of memory") != std::string::npos, signal == SIGKILL);
  }
}

TEST(ActiveTask, ConnectingHasALimitThatGrowsWithTheRanks) {
  EXPECT_EQ(Collective(1, 2).deadline, Seconds{180});
  Collective large{128, 8};
  large.on_all_gathered();
  EXPECT_EQ(large.deadline, Seconds{720});
  large.on_common_start(Seconds{500});
  EXPECT_EQ(large.deadline, Seconds{560});
}

TEST(ActiveTask, AHangNamesItsPhaseAndItsLimit) {
  Collective task{1, 2};
  task.members[0].stage = ActiveTask::Stage::arrived;
  EXPECT_EQ(task.reason_at_deadline(),
            "no result in " + format_time(Seconds{180}) +
                ", while starting CUDA and preparing buffers: node1 gpu1 never arrived");
  task.on_all_gathered();
  EXPECT_TRUE(task.reason_at_deadline().ends_with("while connecting through NCCL"));
  task.on_common_start(Seconds{5});
  EXPECT_EQ(task.reason_at_deadline(), "no result in " + format_time(Seconds{60}) + ", while measuring");
}

TEST(ActiveTask, EveryMemberThatFailsOnItsOwnWithinTheGraceIsASuspect) {
  Collective task{1, 4};
  task.on_all_gathered();
  task.end(2, thrown(launch_failure), 10);
  EXPECT_FALSE(task.is_over());
  task.end(0, thrown(launch_failure), 11);
  task.end(1, thrown(lost_peer), 12);
  EXPECT_EQ(task.deadline, Seconds{13});
  EXPECT_EQ(task.result().suspects, (Parts{{0, "gpu0"}, {0, "gpu2"}}));
}

TEST(ActiveTask, MembersThatAreStillStartingCudaAreHeardOut) {
  Collective task{1, 2};
  task.end(0, thrown(launch_failure));
  EXPECT_EQ(task.deadline, Seconds{180});
  EXPECT_FALSE(task.is_over());
  task.members[1].stage = ActiveTask::Stage::arrived;
  EXPECT_TRUE(task.is_over());
}

TEST(ActiveTask, AMemberKilledForMemoryExplainsTheErrorsOfItsPeers) {
  Collective task{1, 3};
  task.end(0, thrown(launch_failure));
  task.end(1, thrown(lost_peer));
  task.end(2, outcome_of_death("was killed", SIGKILL));
  EXPECT_EQ(task.result().status, Status::not_run);
  EXPECT_TRUE(task.result().reason.starts_with("on node1 gpu2: the worker was killed"));
}

TEST(ActiveTask, AWrongSetUpExplainsTheErrorsOfItsPeers) {
  Collective task{2, 1};
  task.end(0, thrown(lost_peer));
  task.end(1, thrown(SetupError{{"no IMEX", "start it"}, "NCCL cannot connect"}));
  EXPECT_EQ(task.result().status, Status::not_run);
  EXPECT_EQ(task.result().reason, "on node2 gpu0: no IMEX; NCCL cannot connect. Fix: start it");
}

TEST(ActiveTask, WrongDataInACollectiveCouldComeFromAnyMemberAndBansNone) {
  Collective task{2, 1};
  task.end(0, measured(40));
  task.end(1, thrown(WrongData{"3 elements are wrong"}));
  EXPECT_EQ(task.result().suspects, (Parts{{0, "gpu0"}, {1, "gpu0"}}));
  EXPECT_EQ(task.result().reason, "on node2 gpu0: 3 elements are wrong");

  Quarantine quarantine;
  for (int again = 0; again < 3; ++again) quarantine.learn(task.task, task.result());
  for (const Suspect& part : task.result().suspects)
    EXPECT_EQ(quarantine.reason_to_exclude(part, *task.task.test), "");
}

TEST(ActiveTask, WrongDataOfAGpusOwnMakingExplainsWhatTheOthersSaw) {
  Collective task{1, 3};
  task.on_checkpoint(task.members[0], to_result(WrongData{"in an all-reduce"}), Seconds{1});
  EXPECT_EQ(result_so_far(task).suspects.size(), 3);
  task.on_checkpoint(task.members[1], to_result(WrongData{"in a product", {"gpu1"}}), Seconds{2});
  task.end(2, outcome_of_death("was killed", SIGKILL), 3);
  for (const Result& result : {result_so_far(task), task.result()}) {
    EXPECT_EQ(result.fault, Kind::corrupt);
    EXPECT_EQ(result.suspects, (Parts{{0, "gpu1"}}));
  }
}

TEST(ActiveTask, KeepsEachMembersFigureBesideTheSlowest) {
  Collective task{1, 3};
  task.end(2, measured(41));
  task.end(0, measured(42));
  task.end(1, measured(39));
  EXPECT_EQ(task.result().value, 39);
  EXPECT_EQ(task.result().role_values, (std::vector<float>{42, 39, 41}));
}

}  // namespace
}  // namespace shakedown::run
