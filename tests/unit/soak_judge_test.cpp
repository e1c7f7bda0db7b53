#include <gtest/gtest.h>

#include <functional>
#include <nlohmann/json.hpp>
#include <random>
#include <sstream>

#include "core/text.hpp"
#include "judge/judge.hpp"
#include "judge/so_far.hpp"
#include "model/serialize.hpp"
#include "model/suspects.hpp"
#include "report/text_tables.hpp"
#include "tests/unit/order_fleet.hpp"

namespace shakedown::order_test {
namespace {

// A fleet after a soak in which every series held level. Tests bend them.
class Soaked {
 public:
  // Of the healthy value, by how far the soak had come, from 0 to 1.
  using Shape = std::function<double(double progress)>;

  Soaked(std::size_t hosts, int gpus, Seconds duration = std::chrono::hours{8}, std::size_t points = 240)
      : fleet{hosts, gpus}, duration_{duration}, points_{points} {}

  void bend(std::size_t host, int gpu, const std::string& line, Shape shape) {
    shapes_[{host, gpu, line}] = std::move(shape);
  }
  void scale(std::size_t host, int gpu, const std::string& line, double share) {
    bend(host, gpu, line, [=](double /*progress*/) { return share; });
  }

  Run run() const {
    Run built = fleet.to_run();
    for (std::size_t host = 0; host < fleet.gpus.size(); ++host) {
      Json members = Json::array();
      Test test{.suite = "soak",
                .name = "soak",
                .unit = "TFLOP/s",
                .execution = Execution::worker_per_gpu,
                .duration = duration_,
                .metric = "soak",
                .cell = {"bf16", "slowest GPU", "mean"}};
      for (int gpu = 0; gpu < std::ssize(fleet.gpus[host]); ++gpu) {
        members.push_back(member(host, gpu));
        test.gpus.push_back(gpu);
      }
      const auto rate = [](const Json& own) {
        return own["series"]["lines"][0]["values"].back().get<double>();
      };
      Json details =
          *std::min_element(members.begin(), members.end(),
                            [&](const Json& one, const Json& other) { return rate(one) < rate(other); });
      details["members"] = members;
      built.tasks.push_back({std::make_shared<const Test>(test), {host}});
      built.results.push_back({.status = Status::measured, .value = rate(details), .details = details});
    }
    return built;
  }
  Inspected inspect() const { return order_test::inspect(run()); }

  Fleet fleet;
  std::map<std::pair<std::size_t, int>, Telemetry> telemetry;  // Where it differs from the health test's.

 private:
  Json member(std::size_t host, int gpu) const {
    static const std::vector<std::pair<std::string, double>> healthy{
        {"gemm", 600},       {"gemm fp64", 55},     {"gemm int8", 1200},
        {"copy to GPU", 48}, {"memory test", 2900}, {"all-reduce", 200},
        {"SM clock", 1500},  {"temperature", 65},   {"power", 698}};
    Json lines = Json::array();
    for (const auto& [name, level] : healthy) {
      const auto shape = shapes_.find({host, gpu, name});
      std::vector<double> values(points_, level);
      for (std::size_t at = 0; shape != shapes_.end() && at < points_; ++at)
        values[at] *= shape->second(static_cast<double>(at) / static_cast<double>(points_));
      lines.push_back({{"name", name}, {"unit", "units"}, {"values", values}});
    }
    const Fleet::GpuSensors& own = fleet.gpus[host][static_cast<std::size_t>(gpu)];
    const auto seen = telemetry.find({host, gpu});
    return {{"gpu", gpu},
            {"elapsed_s", duration_.count()},
            {"telemetry", encode(seen == telemetry.end() ? own.load : seen->second)},
            {"state", encode(own.after)},
            {"series", {{"interval_s", duration_.count() / static_cast<double>(points_)}, {"lines", lines}}}};
  }

  Seconds duration_;
  std::size_t points_;
  std::map<std::tuple<std::size_t, int, std::string>, Shape> shapes_;
};

Soaked::Shape between(double from, double to, double share) {
  return [=](double progress) { return progress >= from && progress < to ? share : 1; };
}

TEST(Soak, HealthyGpusThatDifferAndSlowAsTheyWarmHaveNoFinding) {
  std::mt19937 random{1};
  const auto around_one = [&](double reach) {
    return std::uniform_real_distribution{1 - reach, 1 + reach}(random);
  };
  for (const auto& [duration, points] :
       {std::pair{Seconds{30}, 40U}, {Seconds{600}, 120U}, {Seconds{28800}, 240U}}) {
    Soaked soak{2, 4, duration, points};
    for (int at = 0; at < 8; ++at) {
      const std::size_t host = at < 4 ? 0 : 1;
      const auto heat = [seconds = duration.count()](double progress) {
        return 1 - std::exp(-progress * seconds / 40);
      };
      for (const char* line : {"gemm", "gemm fp64", "gemm int8", "SM clock"}) {
        soak.bend(host, at % 4, line, [&, heat, chip = around_one(0.03)](double progress) {
          return chip * (1 - 0.04 * heat(progress)) * around_one(0.01);
        });
      }
      soak.bend(host, at % 4, "temperature", [heat, slot = around_one(0.12)](double progress) {
        return slot * (0.55 + 0.45 * heat(progress));
      });
      soak.bend(host, at % 4, "copy to GPU",
                [&, at](double) { return (at == 0 ? 1.47 : 1) * around_one(0.15); });
    }
    const Inspected seen = soak.inspect();
    EXPECT_EQ(seen.messages, Lines{}) << duration.count();
    EXPECT_EQ(seen.check("GEMM drift in the soak").count, 3 * 8U);
    EXPECT_EQ(seen.check("memory test against peers in the soak").against, Against::peers);
  }
}

TEST(Soak, ASeriesThatIsLowFromTheStartIsHeldToItsPeers) {
  for (const auto& [line, share, finding] : {std::tuple{"gemm", 0.7, "fail slow node2 gpu1"},
                                             {"gemm fp64", 0.8, "fail slow node2 gpu1"},
                                             {"gemm int8", 0.9, "warn slow node2 gpu1"},
                                             {"memory test", 0.3, "fail slow node2 gpu1"},
                                             {"copy to GPU", 0.3, "fail slow node2 gpu1"},
                                             {"SM clock", 0.8, "warn slow node2 gpu1"},
                                             {"power", 0.7, "warn slow node2 gpu1"},
                                             {"temperature", 1.35, "warn slow node2 gpu1"}}) {
    Soaked soak{2, 2, Seconds{600}, 20};
    soak.scale(1, 1, line, share);
    const Inspected seen = soak.inspect();
    EXPECT_EQ(seen.findings, Lines{finding}) << line;
    EXPECT_PRED2(says, seen.message(), "against its peers'");
  }
}

TEST(Soak, AGpuAloneIsHeldToItsOwnStartHoweverEarlyOrBrieflyItFalls) {
  for (const Soaked::Shape& shape :
       {between(0.5, 1, 0.85), between(0.004, 1, 0.7), between(0.05, 1, 0.85), between(0.4, 0.44, 0.6),
        Soaked::Shape{[](double at) { return 1 - at / 5; }}}) {
    Soaked soak{1, 1};
    soak.bend(0, 0, "gemm", [&](double progress) { return progress < 0.008 ? 1 : shape(progress); });
    const Inspected seen = soak.inspect();
    EXPECT_EQ(seen.findings, Lines{"fail slow node1 gpu0"});
    EXPECT_PRED2(says, seen.message(), "bf16 GEMM fell by");
    EXPECT_PRED2(says, seen.why_not("GEMM against peers in the soak"), "no peers");
  }
}

TEST(Soak, OneOfAFewSecondsIsAllWarmUp) {
  for (const auto& [share, findings] : {std::pair{0.88, Lines{}}, {0.75, Lines{"fail slow node1 gpu0"}}}) {
    Soaked soak{1, 1, Seconds{10}, 10};
    soak.bend(0, 0, "gemm", between(0.6, 1, share));
    EXPECT_EQ(soak.inspect().findings, findings);
  }
}

// A healthy H100's clock fell by 11% in a soak of 3 s, as it came up to its power limit.
TEST(Soak, TheClockMayFallWhileOneOfAFewSecondsWarmsUp) {
  for (const auto& [share, findings] : {std::pair{0.89, 0U}, {0.75, 1U}}) {
    Soaked soak{1, 1, Seconds{10}, 10};
    soak.bend(0, 0, "SM clock", between(0.6, 1, share));
    EXPECT_EQ(soak.inspect().findings.size(), findings);
  }
}

TEST(Soak, AStrayPointIsNoFall) {
  Soaked soak{1, 1};
  soak.bend(0, 0, "gemm", between(0.5, 0.505, 0.2));
  EXPECT_EQ(soak.inspect().findings, Lines{});
}

TEST(Soak, ASlowMajorityIsShownUpByTheRest) {
  Soaked soak{1, 8, Seconds{600}, 20};
  for (int gpu = 0; gpu < 5; ++gpu) soak.scale(0, gpu, "memory test", 0.8);
  EXPECT_EQ(soak.inspect().findings.size(), 5U);
}

TEST(Soak, GpusWithAnotherPowerLimitOrAnotherJobAreNotHeldToTheRest) {
  Soaked soak{2, 2, Seconds{600}, 20};
  soak.fleet.gpus[0][0].before.power_limit_w = soak.fleet.gpus[0][0].before.default_power_limit_w = 500;
  soak.fleet.gpus[1][1].load.other_processes = 1;
  for (const int at : {0, 1}) soak.scale(static_cast<std::size_t>(at), at, "gemm", 0.7);
  EXPECT_EQ(soak.inspect().findings, Lines{"warn setup node2 gpu1"});
}

TEST(Soak, RanksThatTakeTurnsOnOneGpuAreNotJudged) {
  Soaked soak{1, 1};
  soak.fleet.run.info.options.ranks_per_gpu = 2;
  soak.bend(0, 0, "memory test", between(0.5, 1, 0.25));
  const Inspected seen = soak.inspect();
  EXPECT_EQ(seen.findings, Lines{});
  EXPECT_PRED2(says, seen.why_not("GEMM drift in the soak"), "shared the GPU");
}

TEST(Soak, ASlowAllReduceIsTheHostsUnlessOneOfItsGpusExplainsIt) {
  Soaked soak{3, 2, Seconds{600}, 20};
  for (const int gpu : {0, 1}) soak.scale(2, gpu, "all-reduce", 0.5);
  EXPECT_EQ(soak.inspect().findings, Lines{"fail slow node3"});
  soak.scale(2, 1, "gemm", 0.5);
  EXPECT_EQ(soak.inspect().findings, Lines{"fail slow node3 gpu1"});
}

TEST(Soak, ALinkThatNarrowedUnderLoadFailsThoughOtherTestsSawItWhole) {
  Soaked soak{2, 2, Seconds{600}, 20};
  (soak.telemetry[{0, 1}] = soak.fleet.gpus[0][1].load).link = PcieLink{5, 4};
  soak.bend(0, 1, "copy to GPU", between(0.5, 1, 0.25));
  const Inspected seen = soak.inspect();
  EXPECT_EQ(seen.findings, Lines{"fail link_state node1 gpu1"});
  EXPECT_PRED2(says, seen.message(), "Gen5 x4 under load");
  EXPECT_PRED2(says, seen.message(), "copy to GPU fell by 75%");
}

TEST(Soak, TheTableGivesAHostsSlowestGpuWithItsPlace) {
  Soaked soak{3, 2, Seconds{600}, 20};
  soak.scale(1, 1, "gemm", 0.5);
  std::ostringstream text;
  report::write_tables(text, soak.run(), 1);
  EXPECT_PRED2(says, text.str(), format_value(300) + " on node2 gpu1");
}

TEST(Soak, WrongDataInAHostCopyFailsTheHostAndKeepsBothSuspects) {
  shakedown::Run run = Soaked{2, 2, Seconds{600}, 20}.run();
  run.results.back() = {.status = Status::failed,
                        .fault = Kind::corrupt,
                        .suspects = {{1, "gpu1"}, {1, "numa0"}},
                        .details = run.results.back().details};
  const Judgement judgement = judge::judge(run);
  EXPECT_EQ(judgement.hosts.at(1), Verdict::fail);
  const Finding& finding = judgement.findings.at(0);
  EXPECT_TRUE(says(finding.message, "gpu1") && says(finding.message, "numa0")) << finding.message;
  EXPECT_PRED2(says, finding.fix, "DIMMs");
  EXPECT_TRUE(devices_accused_by(run, finding).empty());
}

TEST(Soak, OneCheckpointShowsItsHostsFindingsAndNoneFromBeforeTheSoak) {
  Soaked soak{2, 4, Seconds{600}, 20};
  soak.fleet.gpus[1][0].before.ecc_enabled = false;
  soak.scale(1, 2, "memory test", 0.5);
  soak.fleet.gpus[1][3].load.throttled["hardware_thermal"] = 9;
  const shakedown::Run run = soak.run();
  const std::size_t task = run.tasks.size() - 1;
  Lines places;
  for (const Finding& finding : judge::findings_so_far(run, task, run.results[task]))
    places.push_back(run.inventory.hosts[*finding.host].name + " " + finding.part);
  EXPECT_EQ(places, (Lines{"node2 gpu3", "node2 gpu2"}));
  EXPECT_TRUE(judge::findings_so_far(run, task - 1, run.results[task - 1]).empty());
}

}  // namespace
}  // namespace shakedown::order_test
