#include "run/coordinator.hpp"

#include <gtest/gtest.h>

#include <csignal>
#include <nlohmann/json.hpp>
#include <random>
#include <set>

#include "journal/format.hpp"

namespace shakedown::run {
namespace {

using Hosts = std::vector<std::size_t>;
using Names = std::vector<std::string>;

constexpr Seconds deadline{60};

MemberOutcome measured() { return {.result = {.status = Status::measured, .value = 40}}; }
MemberOutcome crashed(bool remote = false) {
  return {
      .result = {.status = Status::failed, .fault = Kind::crash}, .remote = remote, .spoils_worker = true};
}

// Hosts of one rank and two GPUs, whose agents beat and answer unless they are `mute`.
class Job {
 public:
  explicit Job(std::size_t hosts) : coordinator_{history, names_of(hosts), {deadline}} {
    for (const std::string& name : names_of(hosts)) {
      const auto rank = static_cast<int>(inventory().hosts.size());
      inventory().ranks.push_back({.rank = rank, .host = inventory().hosts.size()});
      Host& host = inventory().hosts.emplace_back(
          Host{.name = name, .numa_nodes = {{.cores = {{0}}, .holds_host_memory = true}}, .ranks = {rank}});
      for (const int index : {0, 1}) {
        Gpu& gpu = host.gpus.emplace_back();
        gpu.index = index;
        gpu.rank = rank;
        gpu.visible_to = {rank};
      }
    }
    history.become_ready(0);
    coordinator_.place({inventory()});
  }

  std::size_t plan(Test test, Hosts hosts) {
    history.run.tasks.push_back(
        {std::make_shared<const Test>(std::move(test)), std::move(hosts), {}, history.steps++});
    history.run.results.push_back({.reason = journal::not_reached});
    return history.run.tasks.size() - 1;
  }
  // Its workers start, and begin to measure.
  std::size_t begin(std::size_t task) {
    begin_step({task});
    return task;
  }
  void begin_step(const journal::TaskIndexes& tasks) {
    orders.clear();
    carry_out(coordinator_.start_step(tasks, {}));
    start_workers();
  }
  void start_workers() {
    wait(Seconds{0.5});
    for (const auto& [rank, order] : orders) hear(rank, Started{order.worker});
    for (const auto& [rank, order] : orders) hear(rank, Ready{order.worker});
    wait(Seconds{0.1});
  }
  void hear(int rank, Report report) { carry_out(coordinator_.on(Heard{rank, std::move(report)}, now)); }
  void wait(Seconds time) {
    for (const Seconds end = now + time; now < end && !ended;) {
      now += Seconds{0.1};
      for (const Rank& rank : inventory().ranks) answers_.push_back({rank.rank, Beat{}});
      for (Heard& answer : std::exchange(answers_, {})) {
        if (!mute.contains(answer.rank)) hear(answer.rank, std::move(answer.report));
      }
      carry_out(coordinator_.on(Tick{}, now));
    }
  }

  const Result& result(std::size_t task) const { return history.run.results[task]; }
  bool is_finished(std::size_t task) const { return journal::is_finished(result(task)); }
  bool is_in_a_step() const { return coordinator_.is_in_a_step(); }
  Names lost() const {
    Names names;
    for (const journal::Loss& loss : history.losses) names.push_back(loss.host);
    return names;
  }

  journal::History history;
  Seconds now{0};
  std::set<int> mute;
  std::vector<std::pair<int, RunTask>> orders;
  std::vector<Remove> removals;
  std::optional<EndLaunch> ended;

 private:
  static Names names_of(std::size_t hosts) {
    Names names;
    for (std::size_t host = 1; host <= hosts; ++host) names.push_back("node" + std::to_string(host));
    return names;
  }
  Inventory& inventory() { return history.run.inventory; }

  void deliver(int rank, const Order& order) {
    if (const auto* call = std::get_if<RollCall>(&order)) answers_.push_back({rank, Present{call->number}});
    if (const auto* task = std::get_if<RunTask>(&order)) orders.emplace_back(rank, *task);
    if (const auto* removal = std::get_if<Remove>(&order)) {
      removals.push_back(*removal);
      answers_.push_back({rank, Gone{removal->worker, "was killed"}});
    }
  }

  void carry_out(const Actions& actions) {
    const auto send = [&](const Send& message) {
      for (const Rank& rank : inventory().ranks) {
        if (message.rank.value_or(rank.rank) == rank.rank) deliver(rank.rank, message.order);
      }
    };
    const Overloaded handlers{send,
                              [&](const Record& record) { history.run.results[record.task] = record.result; },
                              [&](const Note& note) { history.run.notes.push_back(note.finding); },
                              [&](const journal::Loss& loss) { history.add_loss(loss); },
                              [&](const EndLaunch& end) { ended = end; }};
    for (const Action& action : actions) std::visit(handlers, action);
  }

  Coordinator coordinator_;
  std::vector<Heard> answers_;
};

const Test copy{.name = "copy", .gpus = {0}};
const Test rail{.name = "rail", .execution = Execution::worker_per_gpu, .gpus = {0}};
const Test soak{.suite = "soak",
                .name = "soak",
                .execution = Execution::worker_per_gpu,
                .gpus = {0, 1},
                .elastic = true,
                .duration = Seconds{3600}};

Checkpoint checkpoint_of(int gpu, int rounds) {
  return {gpu_part(gpu), {.status = Status::measured, .details = Json{{"gpu", gpu}, {"rounds", rounds}}}};
}

TEST(Coordinator, AWorkerThatHangsIsKilledAtItsDeadlineAndItsGpuIsLeftOut) {
  Job job{1};
  const std::size_t task = job.begin(job.plan(copy, {0}));
  job.wait(deadline - Seconds{1});
  EXPECT_FALSE(job.is_finished(task));
  job.wait(Seconds{2});
  EXPECT_EQ(job.result(task).fault, Kind::hang);
  EXPECT_TRUE(job.removals.at(0).by_force && !job.is_in_a_step());
  EXPECT_EQ(job.result(job.begin(job.plan(copy, {0}))).reason, "node1 gpu0 is left out: it hung in copy");
}

// A copy to the host from each GPU, which one worker runs at once.
struct SharedWorker : testing::Test {
  SharedWorker() {
    for (const int gpu : {0, 1}) {
      job.plan({.name = gpu_part(gpu), .gpus = {gpu}, .resource = Resource::pcie, .shares_nothing = true},
               {0});
    }
    job.begin_step({0, 1});
  }

  void end(std::size_t task, MemberOutcome outcome) {
    job.orders.clear();
    job.hear(0, Done{host_worker, std::move(outcome), task});
  }
  void rerun(std::size_t task, MemberOutcome outcome) {
    job.start_workers();
    ASSERT_EQ(job.orders.size(), 1U);
    EXPECT_EQ(job.orders.front().second.task, task);
    end(task, std::move(outcome));
  }

  Job job{1};
};

TEST_F(SharedWorker, GetsItsTasksTogetherAndKeepsTheirResultsApart) {
  ASSERT_EQ(job.orders.size(), 2U);
  EXPECT_TRUE(job.orders[0].second.more_follow && !job.orders[1].second.more_follow);
  end(1, {.result = {.status = Status::failed, .fault = Kind::corrupt}});
  end(0, measured());
  job.wait(Seconds{0.5});
  EXPECT_TRUE(job.orders.empty() && !job.is_in_a_step());
  EXPECT_EQ(job.result(0).status, Status::measured);
  EXPECT_EQ(job.result(1).fault, Kind::corrupt);
}

TEST_F(SharedWorker, BlamesTheTaskThatCrashesAloneAndNotTheOneThatSawTheError) {
  end(0, crashed());
  rerun(0, measured());
  EXPECT_FALSE(job.is_finished(0) || job.is_finished(1));
  rerun(1, crashed());
  job.wait(Seconds{0.5});
  EXPECT_EQ(job.result(0).status, Status::measured);
  EXPECT_EQ(job.result(1).fault, Kind::crash);
  EXPECT_FALSE(job.is_in_a_step());
}

TEST_F(SharedWorker, KeepsACrashThatDoesNotComeBackWithEveryGpuAsASuspect) {
  end(1, crashed());
  rerun(0, measured());
  rerun(1, measured());
  job.wait(Seconds{0.5});
  EXPECT_EQ(job.result(0).status, Status::measured);
  EXPECT_EQ(job.result(1).fault, Kind::crash);
  EXPECT_EQ(job.result(1).suspects.size(), 2U);
}

TEST_F(SharedWorker, NeedsNoRerunForTheOnlyTaskThatHangs) {
  end(0, measured());
  job.wait(deadline + Seconds{1});
  EXPECT_TRUE(job.orders.empty() && !job.is_in_a_step());
  EXPECT_EQ(job.result(1).fault, Kind::hang);
}

TEST_F(SharedWorker, RerunsNothingOnAHostThatIsLostAndKeepsTheCrash) {
  end(0, crashed());
  job.hear(0, Gone{.worker = host_worker, .how = "could not be killed", .is_stuck = true});
  job.wait(Seconds{1});
  EXPECT_TRUE(job.orders.empty() && !job.is_in_a_step());
  EXPECT_EQ(job.result(0).fault, Kind::crash);
}

TEST(Coordinator, ASilentHostIsLostWithinItsDeadlineAndItsPartnersErrorIsNoResult) {
  Job job{3};
  const std::size_t task = job.begin(job.plan(rail, {1, 2}));
  job.mute = {2};
  const Seconds fell_silent = job.now;
  job.hear(1, Done{"gpu0", crashed(true)});
  job.wait(2 * deadline);
  ASSERT_TRUE(job.ended && job.ended->has_silent_ranks);
  EXPECT_NEAR((job.now - fell_silent).count(), deadline.count(), 2.5);
  EXPECT_EQ(job.lost(), Names{"node3"});
  EXPECT_FALSE(job.is_finished(task));
}

TEST(Coordinator, WhenNoOtherHostIsHeardItIsRank0sOwnThatIsLost) {
  Job job{4};
  job.mute = {1, 2, 3};
  job.wait(3 * deadline);
  EXPECT_EQ(job.lost(), Names{"node1"});
}

TEST(Coordinator, MostHostsFallingSilentTogetherFailsNone) {
  Job job{6};
  job.mute = {2, 3, 4, 5};
  job.wait(3 * deadline);
  EXPECT_TRUE(job.lost().empty());
  EXPECT_TRUE(job.ended->note.message.starts_with("4 of 6 hosts were silent"));
}

TEST(Coordinator, AStopKeepsTheLatestCheckpointsAndBelievesNoLaterFailure) {
  Job job{2};
  const std::size_t task = job.begin(job.plan(soak, {1}));
  for (const int gpu : {0, 1}) job.hear(1, checkpoint_of(gpu, 7));
  job.hear(0, Signalled{SIGTERM});
  for (const int gpu : {0, 1}) job.hear(1, Done{gpu_part(gpu), crashed()});
  job.wait(Seconds{0.3});
  ASSERT_TRUE(job.ended && !job.ended->has_silent_ranks);
  EXPECT_TRUE(job.result(task).is_checkpoint && !job.result(task).fault && job.lost().empty());
  EXPECT_EQ(job.result(task).details.parse()["members"][1]["rounds"], 7);
}

TEST(Coordinator, ALongTestThatIsNoSoakDoesNotEndTheOthersOfItsHost) {
  Job job{1};
  const auto long_test_on = [&](int gpu) {
    return job.plan({.suite = "arrays", .name = "long", .gpus = {gpu}, .duration = Seconds{10}}, {0});
  };
  const std::size_t first = long_test_on(0);
  const std::size_t second = long_test_on(1);
  job.begin_step({first, second});
  job.hear(0, Done{job.orders[0].second.worker, {.result = {.reason = "its cores are busy"}}, first});
  job.wait(Seconds{1});
  job.hear(0, Done{job.orders[1].second.worker, measured(), second});
  job.wait(Seconds{1});
  EXPECT_EQ(job.result(second).status, Status::measured);
}

TEST(Coordinator, CheckpointsRenewTheDeadline) {
  Job job{1};
  const std::size_t task = job.begin(job.plan(soak, {0}));
  for (int round = 0; round < 5; ++round) {
    job.wait(deadline / 2);
    job.hear(0, checkpoint_of(0, round));
  }
  EXPECT_FALSE(job.is_finished(task));
  job.wait(deadline + Seconds{1});
  EXPECT_EQ(job.result(task).fault, Kind::hang);
}

TEST(Coordinator, ASignOfLifeRenewsTheDeadlineAndLeavesTheLastCheckpointStanding) {
  Job job{1};
  const std::size_t task = job.begin(job.plan(soak, {0}));
  job.hear(0, checkpoint_of(0, 7));
  for (int round = 0; round < 5; ++round) {
    job.wait(deadline / 2);
    job.hear(0, Checkpoint{"gpu0", {.status = Status::measured}});
  }
  EXPECT_FALSE(job.is_finished(task));
  job.wait(deadline + Seconds{1});
  EXPECT_EQ(job.result(task).details.parse()["members"][0]["rounds"], 7);
}

TEST(Coordinator, AResumedTaskGivesEachMemberItsOwnPastAndKeepsItsWrongData) {
  Job job{1};
  const std::size_t task = job.plan(soak, {0});
  job.history.run.results[task] = {
      .status = Status::failed,
      .fault = Kind::corrupt,
      .is_checkpoint = true,
      .suspects = {{0, "gpu1"}},
      .details = Json{{"members", {{{"gpu", 1}, {"rounds", 8}}, {{"gpu", 0}, {"rounds", 9}}}}}};
  job.begin(task);
  EXPECT_EQ(job.orders.at(0).second.earlier.parse()["rounds"], 9);
  EXPECT_EQ(job.orders.at(1).second.earlier.parse()["rounds"], 8);
  for (const int gpu : {0, 1}) job.hear(0, Done{gpu_part(gpu), measured()});
  job.wait(Seconds{0.2});
  EXPECT_TRUE(job.is_finished(task));
  EXPECT_EQ(job.result(task).suspects, (std::vector<Suspect>{{0, "gpu1"}}));
}

TEST(Coordinator, WhatAnEarlierLaunchFoundKeepsPartsAndHostsOut) {
  Job job{2};
  job.history.run.results[job.plan(copy, {0})] = {
      .status = Status::timed_out, .fault = Kind::hang, .suspects = {{0, "gpu0"}}};
  job.history.add_loss({"node2"});
  EXPECT_EQ(job.result(job.begin(job.plan(copy, {0}))).reason, "node1 gpu0 is left out: it hung in copy");
  EXPECT_EQ(job.result(job.begin(job.plan(copy, {1}))).reason, "node2 is left out: it was lost");
}

TEST(Coordinator, AWorkerThatCannotBeKilledLosesItsHostButNotTheLaunch) {
  Job job{2};
  job.begin(job.plan(copy, {1}));
  job.hear(1, Gone{.worker = "gpu0", .is_stuck = true});
  job.wait(Seconds{1});
  EXPECT_EQ(job.lost(), Names{"node2"});
  EXPECT_FALSE(job.ended || job.is_in_a_step());
}

TEST(Coordinator, AWorkerMakesWayForOneThatNeedsItsGpuOrAnotherEnvironment) {
  Job job{1};
  const auto run = [&](const shakedown::Test& test) {
    job.removals.clear();
    job.begin(job.plan(test, {0}));
    job.hear(0, Done{job.orders.at(0).second.worker, measured()});
    job.wait(Seconds{0.1});
    return job.removals.empty() ? "" : job.removals.front().worker;
  };
  EXPECT_EQ(run(copy), "");
  EXPECT_EQ(run({.gpus = {1}}), "");
  EXPECT_EQ(run({.gpus = {0}, .environment = {{"NCCL_DEBUG", "INFO"}}}), "gpu0");
  EXPECT_EQ(run({.gpus = {0, 1}}), "gpu0");
  EXPECT_EQ(run(copy), "host");
}

TEST(Coordinator, AWrongSetUpIsNotedOnce) {
  Job job{2};
  for (int again = 0; again < 2; ++again) {
    job.begin(job.plan(rail, {0, 1}));
    for (const int rank : {0, 1}) job.hear(rank, Done{"gpu0", {.setup = SetupAdvice{"no IMEX", "start it"}}});
    job.wait(Seconds{1});
  }
  ASSERT_EQ(job.history.run.notes.size(), 1);
  EXPECT_EQ(job.history.run.notes[0].message, "no IMEX, first on node1, node2");
  EXPECT_TRUE(job.is_finished(0) && job.is_finished(1));
}

TEST(Coordinator, EveryStepEndsWhateverItsWorkersSay) {
  std::mt19937 random{14};
  for (int trial = 0; trial < 60; ++trial) {
    Job job{2};
    const std::size_t task = job.begin(job.plan(rail, {0, 1}));
    const std::array<Report, 6> reports{Ready{"gpu0"},
                                        Arrived{"gpu0", "offer"},
                                        Done{"gpu0", measured()},
                                        Done{"gpu0", crashed()},
                                        Gone{"gpu0", "was killed", SIGSEGV},
                                        Gone{.worker = "gpu0", .was_absent = true}};
    for (int count = 0; count < 4; ++count) {
      job.hear(static_cast<int>(random() % 2), reports.at(random() % reports.size()));
      job.wait(Seconds{0.1});
    }
    for (int waited = 0; waited < 63 && job.is_in_a_step(); ++waited) job.wait(Seconds{1});
    EXPECT_TRUE(job.is_finished(task) && !job.is_in_a_step() && !job.ended) << trial;
  }
}

TEST(Messages, ComeBackAsTheyWereSent) {
  const RunTask order{
      .worker = "gpu1", .task = 7, .test = soak, .member = {1, 2, "group"}, .gpus = {1}, .alone = true};
  EXPECT_EQ(write_order(read_order(write_order(order))), write_order(order));
  EXPECT_EQ(std::get<RunTask>(read_order(write_order(order))).member.group, "group");
  const auto done = std::get<Done>(read_report(write_report(Done{"gpu1", crashed(true)})));
  EXPECT_TRUE(done.outcome.remote && done.outcome.result.fault == Kind::crash);
  EXPECT_EQ(write_order(Beat{}), write_report(Beat{}));
  EXPECT_THROW(read_order("[99,{}]"), std::out_of_range);
}

}  // namespace
}  // namespace shakedown::run
