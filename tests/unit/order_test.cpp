#include <gtest/gtest.h>

#include <algorithm>
#include <tuple>

#include "tests/unit/order_fleet.hpp"

namespace shakedown::order_test {
namespace {

const Lines none;
constexpr const char* a100 = "NVIDIA A100-SXM4-80GB";
constexpr const char* whole_order = R"({
  "hosts": 3, "host_names": ["node[1-3]"], "gpus_per_host": 2, "nics_per_host": 2, "gpu_model": "h100",
  "pcie_generation": 5, "pcie_width": 16, "nvlinks": 18, "nic_gbit_per_s": 400,
  "driver": "580.65.06", "vbios": ["96.00.74", "96.00.da.00.0c"], "nic_firmware": "28.39",
  "gpu_memory_gib": 80, "host_memory_gib": 2048, "cores_per_host": 112})";

TEST(Order, AHealthyFleetMeetsItAndLeavesOnlyTheSoakAndTheCablingUnchecked) {
  const Inspected seen = Fleet{3, 2}.inspect(whole_order);
  EXPECT_EQ(seen.findings, none);
  ASSERT_EQ(seen.not_checked.size(), 2U);
  EXPECT_PRED2(says, seen.why_not("the cabling"), "--fabric");
  EXPECT_PRED2(says, seen.why_not("GEMM drift in the soak"), "no soak");
  for (const char* name : {"host count", "host names", "GPU count", "NIC count", "GPU model", "GPU memory",
                           "host memory", "cores", "driver version", "VBIOS version", "NIC firmware version",
                           "PCIe link width", "PCIe link generation", "NVLinks up", "RDMA port rate"}) {
    EXPECT_TRUE(std::ranges::any_of(seen.checks, [&](const Check& check) {
      return check.name == name && says(check.source, "order");
    })) << name;
  }
}

TEST(Order, NamesTheHostsThatAreMissingAndThoseThatItDoesNotKnow) {
  Fleet fleet{3, 1};
  fleet.host(0).name = "node1.example.org";
  const Inspected seen = fleet.inspect(R"({"hosts": 4, "host_names": ["node[1,3-5]"]})");
  ASSERT_EQ(seen.findings, (Lines{"fail missing", "warn setup"}));
  EXPECT_TRUE(seen.messages[0].ends_with(": node4, node5") && seen.messages[1].ends_with(": node2"));
  EXPECT_EQ(seen.check("host names").worst, 2);
  EXPECT_EQ(seen.check("host count").margin, -0.25);
  EXPECT_EQ(fleet.inspect(R"({"hosts": 4, "host_names": "node[1-3]"})").findings, Lines{"fail missing"});
}

TEST(Order, FailsThePartWhoseVersionItDoesNotAllow) {
  Fleet fleet{3, 2};
  fleet.host(0).versions["driver"] = "580.65.061";
  fleet.gpus[1][1].before.vbios = "96.00.30.00.01";
  fleet.nics[2][0].before.firmware = "28.390.1";
  EXPECT_EQ(fleet.inspect(whole_order).findings,
            (Lines{"fail setup node1", "fail setup node2 gpu1", "fail setup node3 nic0"}));
  EXPECT_EQ(fleet.inspect().findings, (Lines{"warn setup node1", "warn setup node2", "warn setup node3"}));
}

TEST(Order, AllowedVersionsMayBeMixedAndStorageAdaptersHaveTheirOwn) {
  Fleet fleet{3, 2};
  for (std::size_t host = 0; host < 3; ++host) {
    fleet.host(host).gpus[1].nic = 0;
    fleet.nics[host][1].before.firmware = "22.41.1000";
  }
  fleet.host(0).versions["driver"] = "570.124.06";
  fleet.host(0).versions["cuda_driver"] = "12.8";
  EXPECT_EQ(fleet.inspect(R"({"driver": ["570", "580"], "nic_firmware": "28.39.1002"})").findings, none);
}

TEST(Order, WhatItStatesAndCannotBeReadIsNoPassAndNoFault) {
  Fleet fleet{3, 2};
  fleet.host(0).versions.erase("driver");
  fleet.gpus[1][1].before.vbios = "";
  fleet.nics[2][0].before.firmware = "";
  const Inspected seen = fleet.inspect(whole_order);
  EXPECT_EQ(seen.findings, (Lines{"warn setup node1", "warn setup node2 gpu1", "warn setup node3 nic0"}));
  EXPECT_EQ(seen.in_doubt, (Lines{"node1", "node2", "node3"}));
  EXPECT_EQ(seen.why_not("VBIOS version"), "on node2 gpu1, it could not be read");
  EXPECT_EQ(seen.check("VBIOS version").count, 5U);

  Fleet bare{1, 0};
  EXPECT_EQ(bare.inspect(R"({"nic_firmware": "28"})").in_doubt, Lines{"node1"});
  EXPECT_EQ(bare.inspect(R"({"driver": "580"})").in_doubt, Lines{"node1"});
  bare.run.info.options.host_only = true;
  EXPECT_EQ(bare.inspect(R"({"driver": "580"})").findings, none);
}

TEST(Order, GpuMemoryIsStatedAsSold) {
  Fleet fleet{1, 1};
  const auto findings = [&](Bytes shown_mib, const std::string& sold) {
    fleet.host(0).gpus[0].memory = shown_mib * MiB;
    return fleet.inspect(R"({"gpu_memory_gib": )" + sold + "}").findings;
  };
  EXPECT_EQ(findings(81'079, "80"), none);
  EXPECT_EQ(findings(45'458, "48"), none);  // With ECC taken from the same memory.
  EXPECT_EQ(findings(81'079, "94"), Lines{"fail missing node1 gpu0"});
  fleet.host(0).gpus[0].mig = true;
  EXPECT_EQ(findings(10'000, "80"), Lines{"warn setup node1 gpu0"});
}

TEST(Order, HostMemoryAllowsForFirmwareButNotForAMissingDimm) {
  Fleet fleet{1, 1};
  const char* order = R"({"host_memory_gib": 2048})";
  Bytes& second = fleet.host(0).numa_nodes[1].memory;
  second = 980 * GiB;  // 3% under.
  EXPECT_EQ(fleet.inspect(order).findings, none);
  second = (1008 - 63) * GiB;
  EXPECT_EQ(fleet.inspect(order).findings, Lines{"fail missing node1"});
}

TEST(Order, AJobWithAShareOfTheHostIsIncompleteAndTheHostIsNotBroken) {
  Fleet fleet{1, 1};
  fleet.host(0).numa_nodes[1].cores.clear();
  fleet.host(0).numa_nodes[1].holds_host_memory = false;
  const Inspected seen = fleet.inspect(R"({"host_memory_gib": 2048, "cores_per_host": 112})");
  EXPECT_EQ(seen.findings, (Lines{"warn setup node1", "warn missing node1"}));
  EXPECT_EQ(seen.in_doubt, (Lines{"node1", "node1"}));
}

TEST(Peers, AGpuWithLessMemoryFails) {
  for (Fleet fleet : {Fleet{1, 2}, Fleet{4, 1}}) {
    fleet.host(0).gpus[0].memory = 40'000 * MiB;
    EXPECT_EQ(fleet.inspect().findings, Lines{"fail missing node1 gpu0"});
    EXPECT_EQ(fleet.inspect(R"({"gpu_memory_gib": 80})").findings, Lines{"fail missing node1 gpu0"});
  }
}

TEST(Peers, TheMemoryThatEccTakesIsNotMissing) {
  Fleet fleet{1, 4};
  fleet.gpus[0][3].before.ecc_enabled = false;
  fleet.host(0).gpus[3].memory += fleet.host(0).gpus[3].memory / 15;
  EXPECT_PRED2(says, fleet.inspect().message(), "ECC is off");
}

TEST(Peers, AGpuOfAnotherModelFailsWhereverItSits) {
  for (Fleet fleet : {Fleet{1, 4}, Fleet{3, 2}}) {
    fleet.host(0).gpus[0].model = a100;
    EXPECT_EQ(fleet.inspect().findings, Lines{"fail missing node1 gpu0"});
    EXPECT_EQ(fleet.inspect(R"({"gpu_model": "H100"})").findings, Lines{"fail missing node1 gpu0"});
  }
}

TEST(Peers, OneHostOfAnotherModelWarnsAndASecondKindOfHostIsNoFinding) {
  Fleet fleet{5, 1};
  fleet.host(0).gpus[0].model = a100;
  EXPECT_EQ(fleet.inspect().findings, Lines{"warn missing node1 gpu0"});
  fleet.host(1).gpus[0].model = a100;
  EXPECT_EQ(fleet.inspect().findings, none);

  Fleet mixed_alike{3, 3};
  for (Host& host : mixed_alike.run.inventory.hosts) host.gpus[2].model = a100;
  EXPECT_EQ(mixed_alike.inspect().findings, none);
}

TEST(Peers, TheOneGpuThatWasOrderedIsNotBlamedForItsNeighbours) {
  Fleet fleet{1, 3};
  fleet.host(0).gpus[0].model = fleet.host(0).gpus[1].model = a100;
  EXPECT_EQ(fleet.inspect(R"({"gpu_model": "H100"})").findings,
            (Lines{"fail missing node1 gpu0", "fail missing node1 gpu1"}));
}

TEST(Peers, AHostWithLessMemoryFailsUnlessItMeetsTheOrder) {
  Fleet fleet{3, 1};
  fleet.host(0).numa_nodes[0].memory -= 9 * GiB;
  EXPECT_EQ(fleet.inspect().findings, none);
  fleet.host(1).numa_nodes[0].memory -= 63 * GiB;
  EXPECT_EQ(fleet.inspect().findings, Lines{"fail missing node2"});
  EXPECT_EQ(fleet.inspect(R"({"host_memory_gib": 1024})").findings, Lines{"warn missing node2"});
  fleet.host(2).numa_nodes[0].memory -= 63 * GiB;
  EXPECT_EQ(fleet.inspect().findings, Lines{"warn setup node1"});
}

TEST(Peers, AHostWithFewerCoresWarns) {
  Fleet fleet{3, 1};
  fleet.host(2).numa_nodes[0].cores.resize(48);
  const Inspected seen = fleet.inspect();
  EXPECT_EQ(seen.findings, Lines{"warn missing node3"});
  EXPECT_PRED2(says, seen.message(), "104 of the 112 cores");
}

TEST(Peers, APortThatIsDownIsNotAlsoAMissingNic) {
  Fleet fleet{3, 2};
  fleet.host(1).nics[1].active = false;
  fleet.nics[1][1].before.port_state = fleet.nics[1][1].after.port_state = "DOWN";
  const Inspected seen = fleet.inspect(whole_order);
  EXPECT_EQ(seen.findings, Lines{"fail link_state node2 nic1"});
  EXPECT_EQ(seen.check("RDMA port state").where, "node2 nic1");
}

TEST(Counters, ReplaysAreHeldToARateThatFollowsTheLink) {
  Fleet fleet{1, 1};
  fleet.gpus[0][0].after.counters["pcie_replays"] = 500;
  const Lines fails{"fail errors node1 gpu0"};
  EXPECT_EQ(fleet.inspect().findings, fails);
  EXPECT_EQ(fleet.inspect().check("PCIe replays").limit, 80);
  fleet.run.took = std::chrono::hours{8};
  EXPECT_EQ(fleet.inspect().findings, none);
  EXPECT_EQ(fleet.inspect().check("PCIe replays").limit, 31 * 8 * 60);
  EXPECT_EQ(fleet.inspect(R"({"limits": {"pcie_replays": 80}})").findings, fails);
  fleet.run.took = std::chrono::minutes{20};
  EXPECT_EQ(fleet.inspect().findings, none);
  EXPECT_EQ(fleet.inspect(R"({"pcie_generation": 4})").findings, fails);
}

TEST(Counters, NvlinkAndPortErrorsAreHeldToAHundredAnHour) {
  Fleet fleet{1, 1};
  fleet.gpus[0][0].after.counters["nvlink_crc_errors"] = fleet.gpus[0][0].after.counters["nvlink_replays"] =
      150;
  fleet.nics[0][0].after.counters["symbol_error"] = 300;
  const Lines both_fail{"fail errors node1 gpu0", "fail errors node1 nic0"};
  fleet.run.took = std::chrono::hours{2};
  EXPECT_EQ(fleet.inspect().findings, both_fail);
  fleet.run.took = std::chrono::hours{3};
  EXPECT_EQ(fleet.inspect().findings, Lines{"warn errors node1 nic0"});
  EXPECT_EQ(fleet.inspect(R"({"limits": {"nvlink_errors": 100, "port_errors": 100}})").findings, both_fail);
  fleet.gpus[0][0].after.counters["nvlink_recoveries"] = fleet.nics[0][0].after.counters["link_downed"] = 1;
  EXPECT_EQ(fleet.inspect().findings, both_fail);
}

TEST(Counters, ASoakThatWasCutShortIsGivenTheTimeThatItRan) {
  Fleet fleet{1, 2};
  fleet.run.took.reset();
  fleet.soak_time = std::chrono::hours{7};
  fleet.gpus[0][1].soak_tflops.assign(20, 700);
  fleet.gpus[0][1].after.counters["pcie_replays"] = 500;
  EXPECT_EQ(fleet.inspect().findings, none);
}

TEST(Links, AHopThatRunsAtWhatItIsBuiltForIsNoFault) {
  constexpr PcieLink narrow{4, 8};
  Fleet fleet{1, 2};
  for (Fleet::GpuSensors& gpu : fleet.gpus[0]) gpu.load.hops[0].now = gpu.load.hops[0].capable = narrow;
  EXPECT_EQ(fleet.inspect(R"({"pcie_generation": 5, "pcie_width": 16})").findings, none);
  for (Fleet::GpuSensors& gpu : fleet.gpus[0])
    gpu.load.link = gpu.load.hops[1].now = gpu.load.hops[1].capable = narrow;
  EXPECT_EQ(fleet.inspect().findings, none);
  EXPECT_EQ(fleet.inspect(R"({"pcie_width": 16})").findings.size(), 2U);
}

TEST(Links, ASlotThatIsNarrowerThanItsPeersFails) {
  Fleet fleet{1, 3};
  Telemetry& load = fleet.gpus[0][1].load;
  load.link = load.hops[1].now = load.hops[1].capable = PcieLink{5, 8};
  EXPECT_EQ(fleet.inspect().findings, Lines{"fail link_state node1 gpu1"});
}

TEST(Links, OnlyAOneWayCopyCanShowThatASlowHopIsMadeUp) {
  Fleet fleet{1, 1};
  fleet.gpus[0][0].load.hops[0].now.width = 8;
  fleet.gpus[0][0].host_copy_gb_per_s = 27;
  EXPECT_EQ(fleet.inspect().findings, Lines{"fail link_state node1 gpu0"});
  fleet.gpus[0][0].host_copy_gb_per_s = 55;
  EXPECT_EQ(fleet.inspect().findings, none);
}

TEST(Record, GivesTheWorstPartWithItsMargin) {
  Fleet fleet{3, 2};
  fleet.gpus[0][1].load.link = PcieLink{5, 8};
  fleet.gpus[1][0].load.link = PcieLink{5, 4};
  fleet.gpus[2][1].after.counters["pcie_replays"] = 20;
  const Inspected seen = fleet.inspect();
  const auto figures = [&](const char* name) {
    const Check& check = seen.check(name);
    return std::tuple{check.count, *check.limit, *check.worst, check.where, *check.margin, check.outcome};
  };
  EXPECT_EQ(figures("PCIe link width"), std::tuple(6U, 16, 4, "node2 gpu0", -0.75, Outcome::fail));
  EXPECT_EQ(figures("PCIe replays"), std::tuple(6U, 80, 20, "node3 gpu1", 0.75, Outcome::pass));
  EXPECT_EQ(seen.check("PCIe link generation").outcome, Outcome::pass);
}

TEST(Record, EachFaultShowsInItsOwnCheckAndNoOther) {
  struct Fault {
    const char* check;
    Outcome outcome;
    void (*plant)(Fleet::GpuSensors&, Fleet::NicSensors&);
  };
  using Gpu = Fleet::GpuSensors;
  using Nic = Fleet::NicSensors;
  constexpr Outcome fail = Outcome::fail;
  constexpr Outcome warn = Outcome::warn;
  const std::vector<Fault> faults{
      {"PCIe link generation", fail, [](Gpu& gpu, Nic&) { gpu.load.link->generation = 4; }},
      {"PCIe links above the GPUs", fail, [](Gpu& gpu, Nic&) { gpu.load.hops[0].now.width = 8; }},
      {"NVLinks up", fail, [](Gpu& gpu, Nic&) { gpu.after.nvlinks_up = 17; }},
      {"throttling", fail, [](Gpu& gpu, Nic&) { gpu.load.throttled["hardware_thermal"] = 2; }},
      {"throttling", warn, [](Gpu& gpu, Nic&) { gpu.load.throttled["software_thermal"] = 2; }},
      {"clock settings", warn, [](Gpu& gpu, Nic&) { gpu.load.throttled["clocks_set_by_user"] = 12; }},
      {"power limit", warn, [](Gpu& gpu, Nic&) { gpu.before.power_limit_w = 500; }},
      {"other processes on the GPUs", warn, [](Gpu& gpu, Nic&) { gpu.load.other_processes = 1; }},
      {"uncorrected ECC errors", fail, [](Gpu& gpu, Nic&) { gpu.after.counters["ecc_uncorrected"] = 1; }},
      {"corrected ECC errors", warn, [](Gpu& gpu, Nic&) { gpu.after.counters["ecc_corrected"] = 9; }},
      {"newly remapped rows", fail, [](Gpu& gpu, Nic&) { gpu.after.counters["remapped_rows"] = 1; }},
      {"remapped rows", fail,
       [](Gpu& gpu, Nic&) {
         gpu.before.counters["remapped_rows"] = gpu.after.counters["remapped_rows"] = 11;
       }},
      {"failed row remapping", fail, [](Gpu& gpu, Nic&) { gpu.after.counters["remap_failed"] = 1; }},
      {"GEMM drift in the soak", fail,
       [](Gpu& gpu, Nic&) { gpu.soak_tflops = {700, 700, 700, 700, 700, 600, 600, 600, 600, 600}; }},
      {"RDMA port state", fail, [](Gpu&, Nic& nic) { nic.after.port_state = "INIT"; }},
      {"RDMA port rate", fail, [](Gpu&, Nic& nic) { nic.after.gbit_per_s = 200; }},
      {"PCIe links of the NICs", fail, [](Gpu&, Nic& nic) { nic.after.hops[0].now.width = 8; }},
      {"RDMA port errors", warn, [](Gpu&, Nic& nic) { nic.after.counters["symbol_error"] = 3; }},
      {"RDMA link drops", fail, [](Gpu&, Nic& nic) { nic.after.counters["link_downed"] = 1; }}};
  for (const Fault& fault : faults) {
    Fleet fleet{2, 2};
    fault.plant(fleet.gpus[1][1], fleet.nics[1][1]);
    const Inspected seen = fleet.inspect();
    EXPECT_EQ(seen.findings.size(), 1U) << fault.check;
    EXPECT_TRUE(seen.check(fault.check).where.starts_with("node2 ")) << fault.check;
    for (const Check& check : seen.checks)
      EXPECT_EQ(check.outcome, check.name == fault.check ? fault.outcome : Outcome::pass) << check.name;
  }
}

TEST(Record, SaysWhyACheckWasNotMade) {
  Fleet fleet{1, 1};
  fleet.gpus[0][0].after.counters.erase("pcie_replays");
  fleet.gpus[0][0].load.throttled = {{"unknown", 12}};
  Inspected seen = fleet.inspect();
  for (const char* what : {"PCIe replays", "throttling"})
    EXPECT_EQ(seen.why_not(what), "it could not be read");
  EXPECT_EQ(seen.why_not("host count"), "no order states it");
  for (const char* what : {"GPU count", "GPU model", "GPU memory", "host memory", "cores", "driver version",
                           "NIC count", "RDMA port rate"}) {
    EXPECT_PRED2(says, seen.why_not(what), "no peers") << what;
    EXPECT_THROW(seen.check(what), std::out_of_range);
  }

  shakedown::Run stopped = fleet.to_run();
  stopped.results.assign(stopped.tasks.size(), {});
  fleet.runs_health = false;
  seen = fleet.inspect();
  for (const char* what : {"PCIe link width", "throttling", "uncorrected ECC errors", "RDMA port errors"}) {
    EXPECT_PRED2(says, seen.why_not(what), "health suite") << what;
    EXPECT_PRED2(says, inspect(stopped).why_not(what), "did not finish") << what;
  }
  EXPECT_EQ(seen.check("NVLinks up").count, 1U);

  fleet.run.info.source = Source::imported;
  seen = fleet.inspect(whole_order);
  EXPECT_TRUE(seen.checks.empty() && seen.findings.empty());
  EXPECT_PRED2(says, seen.why_not("link states"), "imported");
}

TEST(Record, APlanListsTheChecksThatItsRunWillMake) {
  for (const bool runs_health : {true, false}) {
    Fleet fleet{3, 2};
    fleet.runs_health = runs_health;
    shakedown::Run plan = fleet.to_run(whole_order);
    plan.info.started.clear();
    plan.took.reset();
    plan.results.assign(plan.tasks.size(), {});
    const auto listing = [](const Inspected& seen) {
      Lines lines;
      for (const Check& check : seen.checks)
        lines.push_back(check.name +
                        ::testing::PrintToString(std::tuple{check.limit, check.source, check.count}));
      for (const NotChecked& gap : seen.not_checked) lines.push_back(gap.what + ": " + gap.reason);
      return lines;
    };
    const Inspected planned = inspect(plan);
    EXPECT_EQ(listing(planned), listing(fleet.inspect(whole_order)));
    for (const Check& check : planned.checks) EXPECT_FALSE(check.worst || check.margin) << check.name;
  }
}

}  // namespace
}  // namespace shakedown::order_test
