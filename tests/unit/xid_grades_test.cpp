#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>

#include "core/error.hpp"
#include "core/text.hpp"
#include "judge/judge.hpp"
#include "judge/signoff.hpp"
#include "tests/unit/order_fleet.hpp"

namespace shakedown::order_test {
namespace {

const Lines none;
const Lines fails{"fail errors node1 gpu1"};
const Lines warns{"warn errors node1 gpu1"};

// During that GPU's health test. A host has a task for each GPU, and one for its NICs.
void raise(Fleet& fleet, int number, std::string text = "", std::size_t host = 0, std::size_t gpu = 1) {
  fleet.run.xids.push_back({.host = host,
                            .pci = fleet.host(host).gpus.at(gpu).pci,
                            .number = number,
                            .text = std::move(text),
                            .task = host * (fleet.host(host).gpus.size() + 1) + gpu});
}

Fleet with_xid(int number, std::string text = "") {
  Fleet fleet{3, 2};
  raise(fleet, number, std::move(text));
  return fleet;
}

TEST(Xids, AreGradedByTheCatalogue) {
  const char* resets = "46,48,54,62,64,74,79,95,109,110,119,120,136,140,143,151,155,156,158";
  const char* restarts = "8,11,13,25,31,32,39-41,60,68-72,75-77,80,82-86,88,89,94,96-105,126-135,139";
  for (const auto& [numbers, findings] : {std::pair{resets, fails},
                                          {restarts, fails},
                                          {"63,92,121,157,999", warns},
                                          {"14,37,38,43-45,66,67,93,106-108,137,141,152,153", none}}) {
    for (const int number : parse_ranges(numbers)) {
      Fleet fleet{1, 2};
      raise(fleet, number);
      EXPECT_EQ(fleet.inspect().findings, findings) << number;
    }
  }
}

TEST(Xids, OneFindingLeadsWithTheCauseAndGivesItsTestAndItsLine) {
  Fleet fleet = with_xid(45);
  raise(fleet, 48);
  raise(fleet, 48, "NVRM: Xid 48, DBE");
  raise(fleet, 154, "changed from 0x0 (None) to 0x1 (Reset)");
  const Inspected seen = fleet.inspect();
  EXPECT_EQ(seen.message(),
            "Xid 48 (a memory error that ECC could not correct) during or after gpu_health; also Xid 154, "
            "Xid 45; the kernel logged \"NVRM: Xid 48, DBE\"");
  EXPECT_EQ(std::tuple(seen.check("Xid errors").count, seen.check("Xid errors").where),
            std::tuple(6U, "node1 gpu1"));
}

TEST(Xids, AnNvlink5ErrorGoesByItsLineOrElseByTheRecoveryAction) {
  EXPECT_EQ(with_xid(149, "NETIR Fatal XC0").inspect().findings, fails);
  EXPECT_EQ(with_xid(145, "RLW Nonfatal XC0").inspect().findings, warns);
  Fleet fleet = with_xid(149);
  EXPECT_EQ(std::pair(fleet.inspect().findings, fleet.inspect().in_doubt), std::pair(warns, none));
  fleet.gpus[0][1].after.recovery_action = 4;
  EXPECT_EQ(fleet.inspect().findings, (Lines{fails[0], fails[0]}));
  fleet.gpus[0][1].after.recovery_action.reset();
  EXPECT_EQ(std::pair(fleet.inspect().findings, fleet.inspect().in_doubt), std::pair(warns, Lines{"node1"}));
}

TEST(Xids, AnApplicationsXidOnMostGpusFailsNoneAndPassesNone) {
  Fleet fleet{3, 2};
  raise(fleet, 31, "", 0, 0);
  raise(fleet, 31, "", 0, 1);
  EXPECT_EQ(fleet.inspect().findings, (Lines{"fail errors node1 gpu0", fails[0]}));
  raise(fleet, 31, "", 1, 0);
  raise(fleet, 31, "", 1, 1);
  EXPECT_EQ(std::pair(fleet.inspect().findings, fleet.inspect().in_doubt),
            std::pair(Lines{"warn errors"}, Lines{"node1", "node2"}));
  for (Xid& xid : fleet.run.xids) xid.number = 119;
  EXPECT_EQ(fleet.inspect().findings.size(), 4U);
}

TEST(Xids, KillingAStalledCollectiveDoesNotCondemnItsMembers) {
  for (const auto& [number, findings] : {std::pair{31, warns}, {45, none}, {109, warns}, {79, fails}}) {
    shakedown::Run run = with_xid(number).to_run();
    run.xids[0].task = run.tasks.size();
    run.tasks.push_back(
        {std::make_shared<const shakedown::Test>(shakedown::Test{.name = "all_reduce"}), {0, 1}});
    run.results.push_back({.status = Status::timed_out, .fault = Kind::hang});
    EXPECT_EQ(inspect(run).findings, findings) << number;
  }
}

TEST(Xids, OtherJobsMistakesDoNotCountButTheHardwaresErrorsDo) {
  Fleet fleet = with_xid(31);
  fleet.run.info.options.in_service = true;
  EXPECT_EQ(fleet.inspect().findings, none);
  shakedown::Run crashed = fleet.to_run();
  crashed.results[1] = {.status = Status::failed, .fault = Kind::crash};
  EXPECT_EQ(inspect(crashed).findings, fails);
  raise(fleet, 48);
  EXPECT_EQ(fleet.inspect().findings, fails);

  Fleet shared = with_xid(13);
  shared.gpus[0][1].load.other_processes = 1;
  EXPECT_EQ(shared.inspect().findings, Lines{"warn setup node1 gpu1"});
}

TEST(Xids, ASwitchsFatalErrorFailsItsHost) {
  for (const auto& [number, text, findings] :
       {std::tuple{20034, "20034, Fatal, Link", Lines{"fail errors node2"}},
        {12028, "12028, Non-fatal, Link", {"warn errors node2"}},
        {22013, "22013, Non-fatal, Link", none}}) {
    Fleet fleet{3, 2};
    fleet.run.xids = {
        {.host = 1, .pci = "0000:ff:00.0", .number = number, .from_switch = true, .text = text}};
    EXPECT_EQ(fleet.inspect().findings, findings) << number;
    EXPECT_EQ(fleet.inspect(fmt::format(R"({{"sxids": {{"{}": "ignore"}}}})", number)).findings, none);
  }
}

TEST(Xids, TheOrderOverridesAGrade) {
  EXPECT_EQ(with_xid(63).inspect(R"({"xids": {"63": "fail"}})").findings, fails);
  EXPECT_EQ(with_xid(109).inspect(R"({"xids": {"109": "warn"}})").findings, warns);
  EXPECT_EQ(with_xid(109).inspect(R"({"xids": {"109": "ignore"}})").findings, none);
  EXPECT_EQ(with_xid(109).inspect(R"({"xids": {"63": "ignore"}, "sxids": {"109": "ignore"}})").findings,
            fails);
  for (const char* grades :
       {"[63]", R"({"63": "fatal"})", R"({"63x": "fail"})", R"({"0": "fail"})", R"({"63": 1})"})
    EXPECT_THROW(Fleet(1, 1).to_run(fmt::format(R"({{"xids": {}}})", grades)), UsageError) << grades;
}

TEST(Xids, WhatWasNotListenedToIsListedAsNotChecked) {
  Fleet fleet{3, 2};
  fleet.run.xid_watches[1] = {.host = 1, .gpus = {0}, .trouble = "the kernel log could not be read"};
  const Inspected seen = fleet.inspect();
  EXPECT_EQ(seen.findings, none);
  EXPECT_EQ(seen.check("Xid errors").count, 5U);
  EXPECT_EQ(seen.why_not("Xid errors"), "on node2 gpu1, it could not be read");
  EXPECT_EQ(seen.why_not("some Xid errors"), "on node2, the kernel log could not be read");
}

TEST(Xids, StandInASignOffUntilTheGpuIsReplacedOrTheWorkIsRepeated) {
  const auto as_run = [](Fleet fleet, const char* uuid, Seconds soak) {
    fleet.host(0).gpus[1].uuid = uuid;
    fleet.soak_time = soak;
    for (auto& host : fleet.gpus) {
      for (Fleet::GpuSensors& gpu : host) gpu.soak_tflops.assign(soak > Seconds{0} ? 20 : 0, 700);
    }
    shakedown::Run run = fleet.to_run();
    for (Task& task : run.tasks) {
      auto test = std::make_shared<shakedown::Test>(*task.test);
      test->suite = test->name == "soak" ? "soak" : "health";
      task.test = test;
    }
    return run;
  };
  for (const int number : {13, 79}) {
    const auto failures = [&](const char* uuid, Seconds soak) {
      const std::vector runs{as_run(with_xid(number), "GPU-old", Seconds{600}),
                             as_run(Fleet{3, 2}, uuid, soak)};
      const shakedown::Run joined =
          judge::join_runs({"first", "second"}, [&](std::size_t at) { return runs[at]; }, {});
      return std::ranges::count(judge::judge(joined).findings, Severity::fail, &Finding::severity);
    };
    EXPECT_EQ(failures("GPU-old", Seconds{0}), 1) << number;
    EXPECT_EQ(failures("GPU-new", Seconds{0}), 0) << number;
    EXPECT_EQ(failures("GPU-old", Seconds{600}), 0) << number;
  }
}

}  // namespace
}  // namespace shakedown::order_test
