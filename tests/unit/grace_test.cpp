#include <fmt/core.h>
#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "judge/baseline.hpp"
#include "judged_fleet.hpp"
#include "model/result_readings.hpp"
#include "model/serialize.hpp"
#include "tests/unit/order_fleet.hpp"
#include "topology/describe.hpp"

namespace shakedown {
namespace {

using fleets::Judged;
using fleets::Places;
using order_test::Lines;
using order_test::says;

// GB200 trays as their sensors show them, with one PCIe lane of 16.
order_test::Fleet trays(const std::string& model = "NVIDIA GB200") {
  order_test::Fleet fleet{3, 4};
  for (std::size_t host = 0; host < 3; ++host) {
    for (Gpu& gpu : fleet.host(host).gpus) gpu.model = model;
    for (auto& gpu : fleet.gpus[host]) {
      gpu.before.c2c = C2cLinks{5, 5, 44.712};
      gpu.before.counters.insert({{"c2c_crc_errors", 7}, {"c2c_replays", 900}});
      gpu.after = gpu.before;
      gpu.load.link = PcieLink{4, 1};
      for (PcieHop& hop : gpu.load.hops) hop.now = {4, 1};
    }
  }
  return fleet;
}

TEST(Grace, OnePcieLaneIsHealthyWhateverTheOrderOrTheModelsName) {
  for (const char* model : {"NVIDIA GB200", "NVIDIA Graphics Device"}) {
    const auto inspected = trays(model).inspect(R"({"pcie_generation": 5, "pcie_width": 16})");
    EXPECT_EQ(inspected.findings, Lines{}) << model;
    EXPECT_EQ(inspected.check("C2C links up").count, 12U);
    EXPECT_EQ(inspected.check("C2C errors").count, 12U);
    EXPECT_THROW(inspected.check("PCIe link width"), std::exception);
  }
}

TEST(Grace, AC2cLinkThatIsDownOrUnlistedOrLostUnderLoadFailsItsGpu) {
  order_test::Fleet fleet = trays();
  fleet.gpus[0][1].before.c2c = fleet.gpus[0][1].after.c2c = C2cLinks{5, 4, 44.712};
  fleet.gpus[1][2].before.c2c = fleet.gpus[1][2].after.c2c = C2cLinks{4, 4, 44.712};
  fleet.gpus[2][3].after.c2c = C2cLinks{5, 0, 0};
  const auto inspected = fleet.inspect();
  EXPECT_EQ(inspected.findings, (Lines{"fail link_state node1 gpu1", "fail link_state node2 gpu2",
                                       "fail link_state node3 gpu3"}));
  EXPECT_TRUE(says(inspected.messages.at(0), "4 of 5 C2C links"));
}

TEST(Grace, C2cErrorsFailOnlyBeyondTheirRate) {
  order_test::Fleet fleet = trays();
  fleet.gpus[0][0].after.counters["c2c_replays"] += 100;
  fleet.gpus[1][0].after.counters["c2c_replays"] += 60;
  fleet.gpus[1][0].after.counters["c2c_crc_errors"] += 60;
  EXPECT_EQ(fleet.inspect().findings, Lines{"fail errors node2 gpu0"});
  fleet.run.took = Seconds{2 * 3600};
  EXPECT_EQ(fleet.inspect().findings, Lines{});
}

TEST(Grace, ADriverThatHidesC2cLeavesItUncheckedAndStillNoPcieRuleApplies) {
  order_test::Fleet fleet = trays();
  fleet.gpus[0][0].before.c2c = fleet.gpus[0][0].after.c2c = std::nullopt;
  const auto inspected = fleet.inspect();
  EXPECT_EQ(inspected.findings, Lines{"warn setup node1 gpu0"});
  EXPECT_TRUE(says(inspected.message(), "C2C link state"));
  EXPECT_NE(inspected.why_not("C2C links up"), "");
}

TEST(Grace, AGpusMemoryCountsNeitherForNorAgainstAHostsMemory) {
  order_test::Fleet fleet = trays();
  for (std::size_t host = 0; host < 3; ++host) {
    fleet.host(host).numa_nodes = {{.id = 0, .cores = {{0}}, .memory = 480 * GiB, .holds_host_memory = true},
                                   {.id = 2, .memory = host == 0 ? 0 : 184 * GiB}};
  }
  EXPECT_EQ(fleet.inspect().findings, Lines{});
  EXPECT_EQ(fleet.inspect(R"({"host_memory_gib": 600})").findings,
            (Lines{"fail missing node1", "fail missing node2", "fail missing node3"}));
}

// Every one-way copy with the host runs at `gb_per_s`.
fleets::Fleet copying_at(const std::string& model, int hosts, double gb_per_s) {
  fleets::Fleet fleet{
      hosts, {.gpu_model = model}, {.suites = {"copy"}, .filter = "cpu_to_gpu\\d|\\d_to_cpu"}};
  fleet.faults.emplace_back([gb_per_s](const Run& /*run*/, const Task& task, Result& result) {
    if (!task.test->lower_is_better) result.value = gb_per_s;
  });
  return fleet;
}

TEST(Grace, ASlowC2cLinkIsNamedWithAdviceForASuperchip) {
  fleets::Fleet fleet = copying_at("GB200", 3, 197);
  EXPECT_TRUE(Judged{fleet}.is_clean());
  fleet.faults.push_back(fleets::slow(fleets::through(1, 2, Resource::pcie), 0.8));
  const Judged judged{fleet};
  EXPECT_EQ(judged.failures, Places{"node2 gpu2 slow"});
  EXPECT_TRUE(judged.says("host copies over C2C are slow"));
  for (const char* absent : {"PCIe", "riser", "DIMM"}) EXPECT_FALSE(judged.says(absent));
}

TEST(Grace, ALoneGh200IsRatedByItsC2cLinksUnlessTheOrderSetsAnotherShare) {
  const Judged at_pcie_speed{copying_at("GH200", 1, 55)};
  EXPECT_EQ(at_pcie_speed.hosts, "F");
  EXPECT_TRUE(at_pcie_speed.says("of 10 C2C links"));
  fleets::Fleet fleet = copying_at("GH200", 1, 294);
  EXPECT_TRUE(Judged{fleet}.is_clean());
  fleet.order = R"({"limits": {"rated_fail": 0.75}})";
  EXPECT_EQ(Judged{fleet}.hosts, "F");
}

TEST(Grace, ABaselineStatesNoPcieLink) {
  const Json baseline = Json::parse(judge::baseline_from(copying_at("GB200", 2, 197).run()));
  EXPECT_EQ(baseline["gpus_per_host"], 4);
  EXPECT_FALSE(baseline.contains("pcie_width"));
}

TEST(Grace, AnOrderedTrayHasTwoCpusWithTwoGpusEachInOneNvlinkDomain) {
  const plan::OrderedHost tray = plan::imagine_host({.gpu_model = "GB200"});
  ASSERT_EQ(tray.probe.gpus.size(), 4U);
  EXPECT_EQ(tray.machine.numa_nodes.size(), 2U);
  for (const Gpu& gpu : tray.probe.gpus) {
    EXPECT_EQ(gpu.numa, gpu.index / 2);
    EXPECT_EQ(gpu.peers.front().kind, "nvswitch");
    EXPECT_NE(state_of(gpu).fabric.value_or(NvlinkFabric{}).cluster, "");
  }
  EXPECT_EQ(plan::imagine_host({.gpu_model = "GH200"}).probe.gpus.size(), 1U);
  EXPECT_EQ(plan::imagine_host({.gpus = 4, .gpu_model = "GH200"}).machine.numa_nodes.size(), 4U);
}

// One CPU, with a second memory near it and `empty_nodes` that hang on the machine.
Host describe_machine(const std::string& subtype, int empty_nodes) {
  const auto sets = [](unsigned cpus, unsigned nodes) {
    return fmt::format(
        R"(cpuset="{0:#x}" complete_cpuset="{0:#x}" nodeset="{1:#x}" complete_nodeset="{1:#x}")", cpus,
        nodes);
  };
  const auto node = [&](int id, unsigned cpus, Bytes memory, const std::string& kind = "") {
    return fmt::format(R"(<object type="NUMANode" os_index="{}" {} local_memory="{}" {}/>)", id,
                       sets(cpus, 1U << static_cast<unsigned>(id)), memory,
                       kind.empty() ? "" : "subtype=\"" + kind + '"');
  };
  std::string inside;
  for (int id = 2; id < 2 + empty_nodes; ++id) inside += node(id, 3, 0);
  for (const unsigned cpu : {0U, 1U}) {
    inside += fmt::format(
        R"(<object type="Package" os_index="{0}" {1}><info name="CPUImplementer" value="0x41"/>)"
        R"(<info name="CPUPart" value="0xd4f"/>{2}<object type="PU" os_index="{0}" {1}/></object>)",
        cpu, sets(1U << cpu, 3), cpu == 0 ? node(0, 1, 480 * GiB) + node(1, 1, 96 * GiB, subtype) : "");
  }
  const unsigned all = (4U << static_cast<unsigned>(empty_nodes)) - 1;
  const topology::Tree tree = topology::load_xml(fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<topology version=\"2.0\">\n"
      R"(<object type="Machine" os_index="0" {} allowed_cpuset="0x3" allowed_nodeset="{:#x}">{}</object></topology>)",
      sets(3, all), all, inside));
  return tree ? topology::describe(tree.get()) : Host{};
}

TEST(Grace, AGpusMemoryIsNoHostMemoryHoweverHwlocShowsIt) {
  const auto holds_host_memory = [](const char* subtype, int empty_nodes) {
    return describe_machine(subtype, empty_nodes).numa_nodes.at(1).holds_host_memory;
  };
  EXPECT_FALSE(holds_host_memory("GPUMemory", 0));
  EXPECT_FALSE(holds_host_memory("", 7));
  EXPECT_FALSE(holds_host_memory("HBM", 7));
  EXPECT_TRUE(holds_host_memory("HBM", 0));
  EXPECT_TRUE(holds_host_memory("", 0));
  EXPECT_TRUE(holds_host_memory("CXL-DRAM", 7));
  EXPECT_EQ(describe_machine("", 7).cpu_model, "Arm Neoverse V2");
}

}  // namespace
}  // namespace shakedown
