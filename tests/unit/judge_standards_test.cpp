#include <nlohmann/json.hpp>

#include "judged_fleet.hpp"
#include "model/gpu_specs.hpp"
#include "model/metric_names.hpp"
#include "model/readings.hpp"
#include "model/route.hpp"
#include "model/serialize.hpp"

namespace shakedown::fleets {
namespace {

const Check& check_of(const Judged& judged, const std::string& name, Against against) {
  const auto found = std::ranges::find_if(judged.judgement.checks, [&](const Check& check) {
    return check.name == name && check.against == against;
  });
  if (found == judged.judgement.checks.end()) throw std::out_of_range{"no check of " + name};
  return *found;
}

TEST(Standards, AHealthyFleetPassesWithEveryCheckAndNoScope) {
  const Judged judged{Fleet{4, 8}};
  EXPECT_TRUE(judged.is_clean()) << judged.text();
  EXPECT_EQ(judged.judgement.scope, "");
  for (const Check& check : judged.judgement.checks) EXPECT_EQ(check.outcome, Outcome::pass) << check.name;
  const Check& link = check_of(judged, "copy/cpu_to_gpu/dma/local", Against::rated);
  EXPECT_EQ(link.count, 32U);
  EXPECT_NEAR(link.limit.value(), 0.6 * 63.02, 0.01);
  EXPECT_NEAR(link.margin.value(), link.worst.value() / *link.limit - 1, 1e-9);
  EXPECT_TRUE(link.where.starts_with("node")) << link.where;
}

// Which task to cut: the first of the kind, and every other that has its first part.
Filter on_one_part(const Run& healthy, std::size_t first) {
  const Task& model = healthy.tasks[first];
  return [&model](const Task& task) {
    const bool has_host = std::ranges::count(task.hosts, model.hosts.front()) > 0;
    const bool has_part =
        model.test->parts.empty() || std::ranges::count(task.test->parts, model.test->parts.front()) > 0;
    return task.test->metric == model.test->metric && task.test->bytes == model.test->bytes && has_host &&
           has_part;
  };
}

void expect_every_cut_to_show(const Fleet& fleet) {
  const Judged healthy{fleet};
  ASSERT_TRUE(healthy.is_clean()) << healthy.text();
  std::map<std::pair<std::string, Bytes>, std::size_t> kinds;
  for (std::size_t task = 0; task < healthy.run.tasks.size(); ++task) {
    const Test& test = *healthy.run.tasks[task].test;
    if (healthy.run.results[task].status == Status::measured)
      kinds.try_emplace({test.metric, test.bytes}, task);
  }
  ASSERT_GT(kinds.size(), 60U);
  for (const auto& [kind, first] : kinds) {
    const Test& test = *healthy.run.tasks[first].test;
    if (healthy.lists_unchecked(test.metric)) {
      EXPECT_FALSE((std::set<std::string>{"copy", "gemm", "nccl", "rails"}.contains(test.suite)))
          << test.metric;
      continue;
    }
    const Filter everywhere = [&](const Task& task) {
      return task.test->metric == test.metric && task.test->bytes == test.bytes;
    };
    for (const Filter& cut : {on_one_part(healthy.run, first), everywhere}) {
      Run run = healthy.run;
      for (std::size_t task = 0; task < run.tasks.size(); ++task)
        slow(cut, 0.1)(run, run.tasks[task], run.results[task]);
      EXPECT_FALSE(Judged{std::move(run)}.is_clean()) << test.metric << " at " << test.bytes;
    }
  }
}

TEST(Standards, AnyKindAtATenthOfItsSpeedShowsOrIsListedAsNotChecked) {
  expect_every_cut_to_show(Fleet{3, 4});
  expect_every_cut_to_show(Fleet{1, 8});
}

TEST(Standards, CollectivesThatAreSlowEverywhereFailAgainstWhatLiesUnderThem) {
  Fleet fleet{8, 8, {"nccl", "rails", "network"}};
  fleet.faults = {slow([](const Task& task) { return task.test->resource == Resource::network; }, 0.01)};
  const Judged judged{fleet};
  EXPECT_EQ(judged.failures, Places{"path among 8 hosts slow"});
  EXPECT_EQ(judged.hosts, "IIIIIIII");
  for (const Against against : {Against::rated, Against::derived})
    EXPECT_EQ(check_of(judged, "nccl/all_reduce/over_2_hosts/16", against).outcome, Outcome::fail);
}

TEST(Standards, ASlowAllReduceFailsOneHostAloneWithOrWithoutAFloor) {
  for (const char* order :
       {"{}", R"({"floors": [{"match": "nccl/all_reduce/in_host/8", "min": 460, "min_size": "8GiB"}]})"}) {
    Fleet fleet{1, 8, {"nccl"}};
    fleet.order = order;
    fleet.faults = {slow(of_metric("nccl/all_reduce"), 20.0 / 470)};
    EXPECT_EQ(Judged{fleet}.failures, Places{"node1 slow"});
  }
}

TEST(Standards, GemmIsHeldToItsOwnGpusPeak) {
  Fleet fleet{1, 1, {"gemm"}};
  EXPECT_TRUE(Judged{fleet}.is_clean());
  fleet.faults = {slow(of_metric("gemm/bf16"), 0.5)};
  EXPECT_EQ(Judged{fleet}.failures, Places{"node1 gpu0 slow"});
  fleet.inventory.hosts[0].gpus[0].model = "A future GPU";
  EXPECT_TRUE(Judged{fleet}.lists_unchecked("gemm/bf16/8192"));
}

TEST(Standards, AGpuIsKnownByWholeWordsOfItsName) {
  for (const auto& [model, name] : std::map<std::string, std::string>{{"NVIDIA H100 80GB HBM3", "H100 SXM"},
                                                                      {"NVIDIA H100 PCIe", "H100 PCIe"},
                                                                      {"NVIDIA A100-SXM4-40GB", "A100 SXM"},
                                                                      {"NVIDIA A100 80GB PCIe", "A100 PCIe"},
                                                                      {"NVIDIA GH200 120GB", "GH200"},
                                                                      {"NVIDIA H20", "H20"}})
    EXPECT_EQ(spec_of(model).value().name, name);
  EXPECT_FALSE(spec_of("NVIDIA RTX A1000"));
}

TEST(Floors, OneThatCanMatchNothingMakesTheRunIncompleteAndSuggestsTheNearest) {
  for (const auto& [match, nearest] :
       std::map<std::string, std::string>{{"nccl/allreduce/*", "nccl/all_reduce/"},
                                          {"copy/cpu_to_gpu/DMA/local", "copy/cpu_to_gpu/dma/local"},
                                          {"gpu0_to_gpu0_by_dma", "copy/local/dma"}}) {
    Fleet fleet{1, 2, {"copy", "nccl"}};
    fleet.order = Json{{"floors", {{{"match", match}, {"min", 1}}}}}.dump();
    const Judged judged{fleet};
    EXPECT_EQ(judged.hosts, "I");
    EXPECT_TRUE(judged.says("the nearest is \"" + nearest));
  }
}

TEST(Floors, OneThatJudgedNothingIsListed) {
  Fleet fleet{1, 2, {"copy"}};
  fleet.order = R"({"floors": [{"match": "copy/local/dma", "min": 9999, "min_size": "8GiB"},
                               {"match": "nccl/alltoall/over_32_hosts/256", "min": 9999}]})";
  const Judged judged{fleet};
  EXPECT_TRUE(judged.is_clean());
  EXPECT_TRUE(judged.lists_unchecked("the floor on copy/local/dma"));
  EXPECT_TRUE(judged.lists_unchecked("the floor on nccl/alltoall/over_32_hosts/256"));
}

TEST(Floors, CanMatchEveryMetricThatTheSuitesPlan) {
  for (const int nvlinks : {0, 18}) {
    const Fleet fleet{5, {.gpus = 4, .gpu_model = "H100", .nvlinks = nvlinks}, {.profile = Profile::full}};
    std::set<std::string> metrics;
    for (const Task& task : fleet.run().tasks) metrics.insert(task.test->metric);
    for (const std::string& metric : metrics) EXPECT_TRUE(can_match_a_metric(metric)) << metric;
  }
}

TEST(Peers, AFasterMinorityThatAgreesShowsASlowMajority) {
  for (const auto& [resource, share] :
       {std::pair{Resource::hbm, 0.8}, {Resource::pcie, 0.85}, {Resource::peer_link, 0.82}}) {
    Fleet hosts{4, 4, {"copy"}};
    for (const std::size_t host : {0U, 1U, 3U}) {
      hosts.faults.push_back(slow(
          [host, resource = resource](const Task& task) {
            return task.hosts[0] == host && task.test->resource == resource;
          },
          share));
    }
    EXPECT_EQ(Judged{hosts}.failures, (Places{"node1 slow", "node2 slow", "node4 slow"}));

    Fleet gpus{1, 8, {"copy"}};
    gpus.faults = {slow(
        [resource = resource](const Task& task) {
          return task.test->resource == resource && std::ranges::min(task.test->gpus) < 5;
        },
        share)};
    EXPECT_EQ(Judged{gpus}.failures, (Places{"node1 gpu0 slow", "node1 gpu1 slow", "node1 gpu2 slow",
                                             "node1 gpu3 slow", "node1 gpu4 slow"}));
  }
}

TEST(Peers, SlowNicsOnEveryOtherHostAreNamed) {
  Fleet fleet{8, 4, {"rails"}};
  fleet.faults = {
      slow([](const Task& task) { return task.hosts[0] % 2 == 1 || task.hosts[1] % 2 == 1; }, 0.8)};
  EXPECT_EQ(Judged{fleet}.hosts, "PFPFPFPF");
}

TEST(Peers, OneFasterPartFailsNobody) {
  Fleet fleet{1, 8, {"copy"}};
  fleet.faults = {slow(through(0, 3, Resource::pcie), 1.4)};
  EXPECT_TRUE(Judged{fleet}.is_clean()) << Judged{fleet}.text();
}

TEST(Peers, ErraticSamplesExcuseNothing) {
  Fleet fleet{1, 8, {"copy"}, "cpu_to_gpu._by_dma"};
  fleet.faults = {[](const shakedown::Run& /*run*/, const Task& task, Result& result) {
    if (task.test->gpus.front() != 2) return;
    result.value *= 0.75;
    result.samples_s = {0.007F, 0.010F, 0.013F, 0.019F, 0.031F};
  }};
  const Judged judged{fleet};
  EXPECT_EQ(judged.failures, Places{"node1 gpu2 slow"});
  EXPECT_TRUE(judged.says("measured again"));
}

TEST(Peers, ACollapseBesideASingleOtherResultIsAFinding) {
  Fleet fleet{1, 2, {"memory"}, "numa(.)_to_numa\\1_read"};
  fleet.faults = {slow([](const Task& task) { return task.test->cpu_numa == 1; }, 0.05 / 30)};
  EXPECT_EQ(Judged{fleet}.warnings, Places{"node1 numa1 slow"});
}

TEST(Peers, KindsThatVaryOnHealthyHardwareGetWiderLimits) {
  for (const auto& [metric, share] : {std::pair{"nccl/all_reduce/in_host", 0.96},
                                      {"copy/cpu_to_gpu/sm", 0.9},
                                      {"copy/one_to_all/sm", 0.9},
                                      {"copy/cpu_and_gpu", 0.9}}) {
    Fleet fleet{4, 4, {"copy", "nccl"}};
    fleet.noise = fleet.spread = 0.001;
    fleet.faults = {
        slow([is_kind = of_metric(metric)](const Task& task) { return is_kind(task) && task.hosts[0] == 1; },
             share)};
    EXPECT_TRUE(Judged{fleet}.is_clean()) << Judged{fleet}.text();
  }
  Fleet fleet{4, 4, {"nccl"}};
  fleet.faults = {slow([](const Task& task) { return task.test->bytes == MiB && task.hosts[0] == 1; }, 0.88)};
  EXPECT_TRUE(Judged{fleet}.is_clean());
}

TEST(Peers, TheOrdersLimitsReplaceThoseOfEachKind) {
  Fleet fleet{4, 4, {"nccl"}, "all_gather_in_host"};
  fleet.faults = {slow([](const Task& task) { return task.hosts[0] == 1; }, 0.93)};
  EXPECT_EQ(Judged{fleet}.hosts, "PPPP");
  fleet.order = R"({"limits": {"link_fail": 0.04}})";
  EXPECT_EQ(Judged{fleet}.hosts, "PFPP");
}

TEST(Peers, MemoryAtDifferentDistancesIsNotCompared) {
  Fleet fleet{3, 2, {"copy", "memory"}};
  for (Host& host : fleet.inventory.hosts) {
    for (const int id : {2, 3})
      host.numa_nodes.push_back({.id = id, .cores = {{100 + id}}, .holds_host_memory = true, .package = id});
  }
  fleet.faults = {slow(
      [](const Task& task) {
        return std::ranges::count(task.test->parts, "numa3") > 0 && task.test->parts.size() == 2;
      },
      0.8)};
  EXPECT_TRUE(Judged{fleet}.is_clean()) << Judged{fleet}.text();
}

TEST(Peers, RailsOfUnlikeRateOrSharingAreNotCompared) {
  Fleet fleet{4, 4, {"rails"}};
  for (Host& host : fleet.inventory.hosts) {
    host.nics[0].model = "HDR";
    host.nics[0].facts = encode(NicState{.port_state = "ACTIVE", .gbit_per_s = 200});
    host.gpus[2].nic = 1;
  }
  fleet.faults = {slow([](const Task& task) { return task.test->gpus.front() != 3; }, 0.5)};
  EXPECT_TRUE(Judged{fleet}.is_clean()) << Judged{fleet}.text();
}

TEST(Peers, APairWithOneNvlinkIsNotComparedWithPairsWithTwo) {
  Fleet fleet{1, 8, {"copy"}, "^gpu._to_gpu._write_by_dma"};
  const auto links = [](int from, int to) { return (from + to) % 3 == 0 ? 1 : 2; };
  for (Gpu& gpu : fleet.inventory.hosts[0].gpus) {
    for (PeerLink& link : gpu.peers) link.kind = "nvlink" + std::to_string(links(gpu.index, link.gpu));
  }
  fleet.faults = {[&](const shakedown::Run& /*run*/, const Task& task, Result& result) {
    result.value = 22.0 * links(task.test->gpus[0], task.test->gpus[1]);
  }};
  EXPECT_TRUE(Judged{fleet}.is_clean());
}

// As on AWS p5, where 14 GB/s is all that a healthy GPU gets.
Fault behind_a_narrow_hop(std::size_t from_host) {
  return [from_host](const Run& /*run*/, const Task& task, Result& result) {
    const bool is_narrow = task.hosts[0] >= from_host;
    const PcieLink link = is_narrow ? PcieLink{4, 8} : PcieLink{5, 16};
    result.details =
        Json{{"telemetry",
              encode(Telemetry{.readings = 1, .link = {{5, 16}}, .hops = {{"0000:ff:00.0", link, link}}})}};
    if (is_narrow) result.value *= 14 / 55.3;
  };
}

TEST(Ratings, ComeFromTheNarrowestHopAndNameIt) {
  Fleet fleet{3, 2, {"copy"}, "cpu_to_gpu._by_dma"};
  fleet.faults = {behind_a_narrow_hop(0)};
  const Judged judged{fleet};
  EXPECT_TRUE(judged.is_clean()) << judged.text();
  EXPECT_TRUE(check_of(judged, "copy/cpu_to_gpu/dma/local", Against::rated)
                  .source.starts_with("60% of the PCIe Gen4 x8 hop"));
}

TEST(Ratings, AHopThatIsNarrowOnOneHostAloneIsAFault) {
  Fleet fleet{3, 1, {"copy"}, "cpu_to_gpu._by_dma"};
  fleet.faults = {behind_a_narrow_hop(2)};
  EXPECT_EQ(Judged{fleet}.hosts, "PPF");
}

TEST(Scope, IsStatedWithThePartsThatItLeavesOut) {
  const Judged events{Fleet{2, 2, {"events"}}};
  EXPECT_EQ(events.judgement.scope, "only the suite events");
  for (const char* what : {"copy", "rails", "the speed of the GPUs' PCIe links",
                           "the speed of the links between GPUs", "the speed of the NICs"})
    EXPECT_TRUE(events.lists_unchecked(what)) << what;
  const Judged alone{Fleet{1, 2}};
  EXPECT_TRUE(alone.judgement.scope.starts_with("one host"));
  EXPECT_TRUE(alone.lists_unchecked("rails") && alone.lists_unchecked("the speed of the NICs"));
}

TEST(Preview, ListsTheChecksThatTheRunThenMakes) {
  const Judged judged{Fleet{3, 2}};
  const auto speed_checks = [](const Judgement& judgement) {
    std::set<std::tuple<std::string, Bytes, Against, std::string>> checks;
    for (const Check& check : judgement.checks) {
      if (check.against != Against::exact)
        checks.emplace(check.name, check.bytes, check.against, check.source);
    }
    return checks;
  };
  const Judgement preview = judge::preview(judged.run);
  EXPECT_EQ(speed_checks(preview), speed_checks(judged.judgement));
  for (const Check& check : preview.checks) {
    if (check.against == Against::exact) continue;
    EXPECT_FALSE(check.worst);
    EXPECT_EQ(check.limit.has_value(), check.against == Against::rated) << check.name;
  }
}

}  // namespace
}  // namespace shakedown::fleets
