// What healthy machines have been seen to reach, against the platform files. docs/platforms.md cites the
// runs.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "judge/expectations.hpp"
#include "judge/platforms.hpp"
#include "judged_fleet.hpp"
#include "model/metric_names.hpp"
#include "model/result_readings.hpp"
#include "model/serialize.hpp"

namespace shakedown::fleets {
namespace {

struct Trial {
  const char* suite;
  const char* filter;
  int hosts = 1;
  Bytes size = 0;  // 0 for the suite's own.
};

constexpr Trial to_gpu{"copy", "cpu_to_gpu0_by_dma_under_numa0"};
constexpr Trial to_cpu{"copy", "gpu0_to_cpu_by_dma_under_numa0"};
constexpr Trial to_gpu_by_sm{"copy", "cpu_to_gpu0_by_sm_under_numa0"};
constexpr Trial to_cpu_by_sm{"copy", "gpu0_to_cpu_by_sm_under_numa0"};
constexpr Trial with_cpu_both_ways{"copy", "cpu_and_gpu0_by_dma_under_numa0"};
constexpr Trial pair{"copy", "gpu0_to_gpu1_.*_by_dma"};
constexpr Trial pair_both_ways{"copy", "gpu0_and_gpu1_write_by_dma"};
constexpr Trial pair_across_trays{"nvlink", "read_by_dma", 2};
constexpr Trial inside_a_gpu{"copy",
                             "gpu0_to_gpu0_by"};  // It counts each byte once, where a triad counts both.
constexpr Trial gpu_memory{"screen", "screen_memory"};
constexpr Trial cpu_triad{"memory", "numa0_to_numa0_triad"};
constexpr Trial fp64{"gemm", "fp64"};
constexpr Trial bf16{"gemm", "bf16"};
constexpr Trial fp8{"gemm", "fp8"};
constexpr Trial rail{"rails", "", 2};
constexpr Trial gpudirect{"rdma", "rdma_write", 2};

constexpr Trial all_reduce(int hosts) {
  return {"nccl", hosts == 1 ? "all_reduce_in_host$" : "all_reduce_over_all_hosts$", hosts, 8 * GiB};
}
constexpr Trial all_gather(int hosts) {
  return {"nccl", hosts == 1 ? "all_gather_in_host$" : "all_gather_over_all_hosts$", hosts, 8 * GiB};
}
constexpr Trial all_to_all(int hosts) { return {"nccl", "alltoall_over_all_hosts$", hosts, 8 * GiB}; }

// A platform, and what an order adds to it.
struct Machine {
  const char* platform;
  const char* order = "{}";
  const char* turned_off = nullptr;  // One of NCCL's variables, set to 0.
  int c2c_links = 0;                 // 0 for its model's.
};

constexpr Machine a100{"hgx-a100"};
constexpr Machine h100{"hgx-h100"};
constexpr Machine h200{"hgx-h200"};
constexpr Machine b200{"hgx-b200"};
constexpr Machine p5{"aws-p5"};
constexpr Machine gh200{"gh200"};
constexpr Machine gb200{"gb200-nvl72"};
constexpr Machine h100_on_a_ring{"hgx-h100", "{}", "NCCL_NVLS_ENABLE"};
constexpr Machine h200_on_a_ring{"hgx-h200", "{}", "NCCL_NVLS_ENABLE"};
constexpr Machine four_h200{"hgx-h200", R"({"gpus_per_host": 4})"};
constexpr Machine four_b200{"hgx-b200", R"({"gpus_per_host": 4})"};
constexpr Machine small_gh200{"gh200", R"({"gpu_model": "GH200 120GB"})"};
constexpr Machine gb200_on_nics{"gb200-nvl72", "{}", "NCCL_MNNVL_ENABLE"};
// These have no platform file, and so only their ratings.
constexpr Machine on_gen3{"", R"({"gpu_model": "V100", "pcie_generation": 3})"};
constexpr Machine gb300{"", R"({"gpu_model": "GB300"})"};
constexpr Machine gb300_on_nics{"", R"({"gpu_model": "GB300"})", "NCCL_MNNVL_ENABLE"};
constexpr Machine gb300_station{"", R"({"gpu_model": "GB300", "gpus_per_host": 1})", nullptr, 10};

struct Figure {
  Machine machine;
  Trial trial;
  std::vector<double> healthy;
  Outcome at_half = Outcome::fail;
};

const std::vector<Figure> figures{
    {on_gen3, to_gpu, {11.9, 13.2}},
    {a100, to_gpu, {25.5, 26.0}},
    {a100, to_cpu, {26.2}},
    {a100, pair, {276}},
    {a100, inside_a_gpu, {1700.0 / 2}},
    {a100, gpu_memory, {1700}},
    {a100, bf16, {254, 271}},
    {a100, all_reduce(1), {232, 235}},
    {a100, rail, {24}},
    {a100, gpudirect, {24}},
    {a100, all_reduce(2), {190}},
    {h100, to_gpu, {51, 55.4}},
    {h100, to_cpu, {52, 55.1}},
    {h100, pair, {396}},
    {h100, inside_a_gpu, {2970.0 / 2}},
    {h100, gpu_memory, {2970}},
    {h100, bf16, {795}},
    {h100, fp8, {1290}},
    {h100, all_reduce(1), {479, 480}},
    {h100_on_a_ring, all_reduce(1), {370}},
    {h100, rail, {46, 48}},
    {h100, gpudirect, {392.0 / 8}},
    {h100, all_reduce(2), {368, 384}},
    {h100, all_gather(2), {368, 384}},
    {h200, to_gpu, {51, 55.4}},
    {h200, pair, {396}},
    {h200, pair_both_ways, {784}},
    {h200, inside_a_gpu, {4150.0 / 2}},
    {h200, gpu_memory, {4150}},
    {h200, bf16, {795}},
    {h200, fp8, {1301}},
    {h200, all_reduce(1), {473, 482}},
    {h200_on_a_ring, all_reduce(1), {366, 368}},
    {h200, all_gather(1), {361, 363}},
    {four_h200, all_reduce(1), {363}},
    {h200, gpudirect, {392.0 / 8}},
    {h200, all_gather(2), {368, 384}},
    {p5, pair, {396}},
    {p5, inside_a_gpu, {2970.0 / 2}},
    {p5, all_reduce(1), {479}},
    {b200, to_gpu, {55.4}},
    {b200, pair, {770}},
    {b200, bf16, {1745}},
    {b200, fp8, {3433}},
    {b200, all_reduce(1), {682, 838}},
    {four_b200, all_reduce(1), {673}},
    {b200, all_gather(2), {368, 384}},
    {gh200, to_gpu, {346}},
    {gh200, to_cpu, {346 * 0.85}},
    {gh200, to_gpu_by_sm, {342}},
    {gh200, inside_a_gpu, {3700.0 / 2}},
    {gh200, gpu_memory, {3700}},
    {gh200, fp64, {42.7}},
    {small_gh200, cpu_triad, {425}},
    {gb200, to_gpu, {201}},
    {gb200, to_cpu, {193}},
    {gb200, pair, {744, 770, 797.65}},
    {gb200, pair_across_trays, {797.65, 798.25}},
    {gb200, inside_a_gpu, {5715.0 / 2, 5820.0 / 2}},
    {gb200, fp8, {2877}},
    {gb200, all_reduce(1), {680}},
    {gb200, all_reduce(4), {883}},
    {gb200, all_gather(4), {609}},
    {gb200, all_to_all(4), {569}},
    {gb300_station, to_gpu, {359}},
    {gb300_station, to_cpu, {377}},
    {gb300, bf16, {1850}},
    {gb300, all_reduce(2), {843}},
    {gb300, all_reduce(8), {923}},
    {gb300, all_gather(8), {699}},
    {gb300, all_reduce(18), {932, 937}},

    // Nobody publishes a floor for these, and healthy machines differ by more than half.
    {a100, with_cpu_both_ways, {2 * 18.5}, Outcome::warn},
    {gb300_station, with_cpu_both_ways, {175 + 172}, Outcome::warn},
    {h100, to_gpu_by_sm, {35.2}, Outcome::warn},
    {h100, to_cpu_by_sm, {52.8}, Outcome::pass},
    // A fabric may be oversubscribed by design.
    {h100, all_reduce(12), {387}, Outcome::warn},
    {gb200_on_nics, all_reduce(4), {191}, Outcome::warn},
    {gb300_on_nics, all_reduce(4), {200}, Outcome::warn},
    // Host memory has no rating.
    {gb200, cpu_triad, {763.0 / 2}, Outcome::pass},
};

Fleet fleet_of(const Machine& machine, const Trial& trial) {
  JsonText file = judge::read_expectations(machine.order, "order.json");
  if (*machine.platform != 0) {
    const std::string& platform = judge::platform_files().at(machine.platform);
    file = judge::extend_expectations(judge::read_expectations(platform, machine.platform), file);
  }
  const judge::Expectations order = judge::parse_expectations(file, "order.json");
  Fleet fleet{trial.hosts,
              {.gpus = order.gpus_per_host,
               .gpu_model = order.gpu_model,
               .pcie_generation = order.pcie_generation,
               .nvlinks = order.nvlinks,
               .nics = order.nics_per_host,
               .nic_gbit_per_s = order.nic_gbit_per_s},
              {.suites = {trial.suite}, .filter = trial.filter}};
  fleet.order = file.text();
  if (trial.size > 0) fleet.options.sizes = {trial.size};
  for (Rank& rank : fleet.inventory.ranks) {
    if (machine.turned_off != nullptr) rank.settings[machine.turned_off] = "0";
  }
  for (Gpu& gpu : fleet.inventory.hosts.front().gpus) {
    GpuState state = state_of(gpu);
    if (machine.c2c_links > 0) state.c2c = C2cLinks{machine.c2c_links, machine.c2c_links, 44.712};
    gpu.facts = encode(state);
  }
  return fleet;
}

// Every part gives the same figure, so that peers cannot help.
Outcome outcome_at(Fleet fleet, double value) {
  fleet.faults.emplace_back([value](const Run& /*run*/, const Task& /*task*/, Result& result) {
    if (result.status == Status::measured) result.value = value;
  });
  const Judged judged{fleet};
  EXPECT_GT(std::ranges::count(judged.run.results, Status::measured, &Result::status), 0);
  Outcome outcome = Outcome::pass;
  for (const Finding& finding : judged.judgement.findings) {
    if (finding.kind == Kind::slow)
      outcome = std::max(outcome, finding.severity == Severity::fail ? Outcome::fail : Outcome::warn);
  }
  EXPECT_EQ(judged.judgement.verdict, outcome == Outcome::fail ? Verdict::fail : Verdict::pass)
      << judged.text();
  return outcome;
}

TEST(Platforms, EachPublishedFigurePassesAndHalfOfItFails) {
  for (const Figure& figure : figures) {
    const Fleet fleet = fleet_of(figure.machine, figure.trial);
    SCOPED_TRACE(fmt::format("{} {}, {} {} on {} hosts", figure.machine.platform, figure.machine.order,
                             figure.trial.suite, figure.trial.filter, figure.trial.hosts));
    EXPECT_EQ(outcome_at(fleet, std::ranges::min(figure.healthy)), Outcome::pass);
    EXPECT_EQ(outcome_at(fleet, std::ranges::max(figure.healthy) / 2), figure.at_half);
  }
}

TEST(Platforms, EveryFloorHasASourceAndCanMatchATest) {
  ASSERT_EQ(judge::platform_files().size(), 7U);
  for (const auto& [name, text] : judge::platform_files()) {
    const Json file = Json::parse(text);
    EXPECT_EQ(file.at("name"), name);
    for (const Json& floor : file.at("floors")) {
      EXPECT_NE(floor.value("source", ""), "") << floor;
      EXPECT_TRUE(can_match_a_metric(floor.at("match"))) << floor;
    }
  }
}

TEST(Platforms, AFloorThatKeepsTheRatingCannotLoosenIt) {
  // DCGM's floor is 952 GB/s here, and the rating fails under 1,006.
  Fleet fleet = fleet_of(h100, inside_a_gpu);
  EXPECT_EQ(outcome_at(fleet, 980), Outcome::fail);
  fleet.order = R"({"floors": [{"match": "copy/local/*", "min": 952}]})";
  EXPECT_EQ(outcome_at(fleet, 980), Outcome::pass);
  // CSCS's floor is the tighter one.
  EXPECT_EQ(outcome_at(fleet_of(gh200, inside_a_gpu), 1600), Outcome::fail);
}

TEST(Platforms, AFloorForFastNicsOrOtherMemoryLeavesOtherHostsAlone) {
  EXPECT_EQ(outcome_at(fleet_of(h200, gpudirect), 44), Outcome::fail);
  EXPECT_EQ(outcome_at(fleet_of({"hgx-h200", R"({"nic_gbit_per_s": 200})"}, gpudirect), 24), Outcome::pass);
  EXPECT_EQ(outcome_at(fleet_of({"hgx-h100", R"({"nic_gbit_per_s": 200})"}, all_gather(2)), 140),
            Outcome::fail);
  EXPECT_EQ(outcome_at(fleet_of({"hgx-h100", R"({"nic_gbit_per_s": 100})"}, all_gather(2)), 90),
            Outcome::pass);
  EXPECT_EQ(outcome_at(fleet_of(gh200, cpu_triad), 340), Outcome::pass);
}

TEST(Platforms, ARingsSpeedFailsUnlessNvlsWasTurnedOffOnEveryRank) {
  const auto with = [](const char* name, const char* value, std::size_t ranks = 2) {
    Trial trial = all_reduce(1);
    trial.hosts = 2;
    Fleet fleet = fleet_of(h100, trial);
    for (std::size_t rank = 0; rank < ranks; ++rank) fleet.inventory.ranks.at(rank).settings[name] = value;
    return outcome_at(fleet, 370);
  };
  EXPECT_EQ(with("NCCL_NVLS_ENABLE", "1"), Outcome::fail);
  EXPECT_EQ(with("NCCL_NVLS_ENABLE", "0", 1), Outcome::fail);
  for (const char* list : {"NVLS", "Ring,NVLS", "^Tree"})
    EXPECT_EQ(with("NCCL_ALGO", list), Outcome::fail) << list;
  for (const char* list : {"Ring", "^NVLS"}) EXPECT_EQ(with("NCCL_ALGO", list), Outcome::pass) << list;
}

TEST(Platforms, AFleetWithoutAnOrderIsToldWhichItLooksLike) {
  for (const auto& [name, text] : judge::platform_files()) {
    Fleet fleet = fleet_of({name.c_str()}, inside_a_gpu);
    const std::string what = "the floors and parts of " + name;
    EXPECT_FALSE(Judged{fleet}.lists_unchecked(what));
    fleet.order = "{}";
    EXPECT_TRUE(Judged{fleet}.lists_unchecked(what)) << name;
  }
  for (const plan::HostOrder& other : {plan::HostOrder{.gpu_model = "H100 PCIe"},
                                       {.gpu_model = "H200 NVL"},
                                       {.gpus = 4, .gpu_model = "H100"},
                                       {.gpu_model = "L40S"}})
    EXPECT_EQ(judge::platform_like(Fleet{2, other, {}}.inventory), "") << other.gpu_model;
}

TEST(Platforms, AMixedFleetLooksLikeItsMajority) {
  Inventory inventory = Fleet{2, 8}.inventory;
  const Host other = Fleet{1, {.gpu_model = "B200"}, {}}.inventory.hosts.front();
  inventory.hosts.insert(inventory.hosts.end(), {Host{}, other});
  EXPECT_EQ(judge::platform_like(inventory), "hgx-h100");
  inventory.hosts.push_back(other);
  EXPECT_EQ(judge::platform_like(inventory), "");
}

}  // namespace
}  // namespace shakedown::fleets
