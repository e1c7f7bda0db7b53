#include <nlohmann/json.hpp>
#include <random>

#include "judged_fleet.hpp"
#include "model/nic_ends.hpp"
#include "model/readings.hpp"
#include "model/serialize.hpp"
#include "model/setup_error.hpp"
#include "rdma/settings.hpp"
#include "run/assignment.hpp"
#include "suites/rdma/rdma.hpp"

namespace shakedown::fleets {
namespace {

using rdma::Gid;

Gid link_local(int index, int version) { return {index, {0xfe, 0x80, 0, 0, 0, 0, 0, 0, 1}, version}; }
Gid ipv6(int index, int version) { return {index, {0x20, 0x01, 0x0d, 0xb8}, version}; }
Gid ipv4(int index, int version, std::uint8_t first = 10, std::uint8_t second = 0) {
  return {index, {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, first, second, 0, 1}, version};
}

int chosen(const std::vector<Gid>& table, const rdma::Variables& variables = {}) {
  return rdma::choose_gid(table, rdma::parse_settings(variables)).value_or(Gid{-1}).index;
}

TEST(Gid, TheRoutableIpv4AddressOfVersion2IsChosenWhereverItStands) {
  std::vector<Gid> table{link_local(0, 1), link_local(1, 2), ipv4(2, 2, 169, 254),
                         ipv6(5, 2),       ipv4(6, 1),       ipv4(7, 2)};
  std::mt19937 random{1};
  for (int round = 0; round < 50; ++round) {
    std::ranges::shuffle(table, random);
    EXPECT_EQ(chosen(table), 7);
  }
  EXPECT_EQ(chosen({link_local(0, 1), link_local(1, 2), ipv6(2, 1), ipv6(3, 2)}), 3);
  EXPECT_EQ(chosen({link_local(0, 1), link_local(1, 2)}), 1);
  EXPECT_EQ(chosen({}), -1);
}

TEST(Gid, NcclsVariablesDecide) {
  const std::vector<Gid> table{link_local(0, 1), link_local(1, 2), ipv4(2, 1), ipv4(3, 2), ipv6(5, 2)};
  EXPECT_EQ(chosen(table, {{"NCCL_IB_GID_INDEX", "1"}}), 1);
  EXPECT_EQ(chosen(table, {{"NCCL_IB_GID_INDEX", "-1"}}), 3);
  EXPECT_EQ(chosen(table, {{"NCCL_IB_GID_INDEX", "4"}}), -1);
  EXPECT_EQ(chosen(table, {{"NCCL_IB_ROCE_VERSION_NUM", "1"}}), 2);
  EXPECT_EQ(chosen(table, {{"NCCL_IB_ADDR_FAMILY", "AF_INET6"}}), 5);
}

TEST(RdmaSettings, NumbersAreReadAsNcclReadsThemAndBadOnesAreNamed) {
  const auto settings =
      rdma::parse_settings({{"NCCL_IB_TC", "0x6a"}, {"NCCL_IB_SL", "1\r"}, {"NCCL_IB_PKEY", ""}});
  EXPECT_EQ(settings.traffic_class, 106);
  EXPECT_EQ(settings.service_level, 1);
  for (const char* bad : {"16", "-2", "one", "1 2", "99999999999999999999"})
    EXPECT_THROW(rdma::parse_settings({{"NCCL_IB_SL", bad}}), SetupError) << bad;
}

std::vector<Step> plan_of(const Fleet& fleet) {
  return suites::rdma_suite().plan_fleet(fleet.inventory, fleet.options);
}

// The names of the tests that will run, or else the reasons of those that will not.
std::set<std::string> planned(const Fleet& fleet, bool skipped = false) {
  std::set<std::string> found;
  for (const Step& step : plan_of(fleet)) {
    for (const Task& task : step) {
      if (task.test->skip.has_value() == skipped)
        found.insert(skipped ? task.test->skip->reason : task.test->name);
    }
  }
  return found;
}

void add_adapter(Fleet& fleet, const char* device, const NicState& state) {
  for (Host& host : fleet.inventory.hosts) {
    const int index = static_cast<int>(host.nics.size());
    host.nics.push_back({{.index = index, .pci = "0000:f" + std::to_string(index) + ":00.0", .model = device},
                         device,
                         true,
                         true,
                         encode(state)});
  }
}

TEST(RdmaPlan, EveryPortIsTestedInEveryWay) {
  EXPECT_EQ(planned(Fleet{2, 1, {"rdma"}}),
            (Places{"rdma_loopback_nic0", "rdma_loopback_nic0_gpu0", "rdma_write_nic0",
                    "rdma_write_nic0_gpu0", "rdma_both_ways_nic0", "rdma_both_ways_nic0_gpu0",
                    "rdma_latency_nic0", "rdma_latency_nic0_gpu0"}));
  EXPECT_TRUE(planned(Fleet{1, 2, {"rdma"}}).contains("rdma_write_nic0_nic1"));
}

TEST(RdmaPlan, TheStepsDoNotGrowWithTheFleet) {
  EXPECT_EQ(plan_of(Fleet{4, 8, {"rdma"}}).size(), plan_of(Fleet{64, 8, {"rdma"}}).size());
}

TEST(RdmaPlan, NoStepGivesAWorkerTwoTasksOrLoadsANodesMemoryWithTwoAdapters) {
  std::mt19937 random{2};
  for (int round = 0; round < 20; ++round) {
    const auto upto = [&](unsigned most) { return static_cast<int>(1 + random() % most); };
    Fleet fleet{upto(5), {.gpus = upto(8), .gpu_model = "H100", .nics = upto(8)}, {}};
    for (const Step& step : plan_of(fleet)) {
      std::set<shakedown::run::WorkerId> workers;
      std::set<std::pair<std::size_t, int>> nodes;
      for (const Task& task : step) {
        const auto members = shakedown::run::assign(task, fleet.inventory, fleet.options, {}).members;
        EXPECT_EQ(members.size(), nic_ends(task).size());
        for (const auto& member : members) {
          EXPECT_TRUE(workers.insert(member.worker).second);
          const bool loads_memory =
              member.gpus.empty() && task.hosts.size() == 2 && !task.test->lower_is_better;
          EXPECT_TRUE(!loads_memory || nodes.emplace(member.host, member.binding.memory_numa).second);
        }
      }
    }
  }
}

TEST(RdmaPlan, AdaptersMeetByTheirGpuWhereAHostNumbersThemDifferently) {
  Fleet fleet{4, 2, {"rdma"}};
  Host& odd = fleet.inventory.hosts[1];
  for (Nic& nic : odd.nics) ++nic.index;
  for (Gpu& gpu : odd.gpus) gpu.nic = gpu.index + 1;
  fleet.faults = {slow(through_adapter(1, 2), 0.5)};
  EXPECT_TRUE(planned(fleet).contains("rdma_write_nic1_nic2"));
  EXPECT_EQ(Judged{fleet}.failures, Places{"node2 nic2 slow"});
}

TEST(RdmaPlan, PortsThatAreNotForRawRdmaAreListedAndLeftAlone) {
  Fleet fleet{2, 2, {"rdma"}};
  add_adapter(fleet, "front", {.port_state = "ACTIVE", .gbit_per_s = 100, .link_layer = "Ethernet"});
  add_adapter(fleet, "bridge",
              {.port_state = "ACTIVE",
               .gbit_per_s = 100,
               .hops = {{"", {3, 2}, {3, 2}}},
               .link_layer = "InfiniBand"});
  add_adapter(fleet, "efa", {.port_state = "ACTIVE", .gbit_per_s = 100, .link_layer = "Unknown"});
  for (Rank& rank : fleet.inventory.ranks) rank.settings["NCCL_IB_HCA"] = "^rdma1";
  EXPECT_EQ(planned(fleet, true), (Places{"bridge is for management", "NCCL_IB_HCA leaves rdma1 out"}));
  for (Rank& rank : fleet.inventory.ranks) rank.settings.clear();
  EXPECT_EQ(planned(fleet), planned(Fleet{2, 2, {"rdma"}}));
  for (Host& host : fleet.inventory.hosts) host.nics.erase(host.nics.begin(), host.nics.end() - 1);
  EXPECT_EQ(planned(fleet, true), Places{"this host has no InfiniBand or RoCE port"});
}

TEST(RdmaVerdict, HealthyFleetsDrawNoFinding) {
  for (unsigned seed = 0; seed < 12; ++seed) {
    Fleet fleet{static_cast<int>(1 + seed), 4, {"rdma"}};
    fleet.seed = seed;
    const Judged judged{fleet};
    EXPECT_TRUE(judged.is_clean()) << seed << judged.text();
  }
}

TEST(RdmaVerdict, TheAdapterItsCableAndItsPathToTheGpuAreToldApart) {
  const std::vector<std::pair<Filter, std::string>> cases{
      {through_adapter(2, 1), "the adapter rdma1 is slow even in loopback"},
      {through_cable(2, 1), "the cable or switch port of rdma1 is slow"},
      {through_gpudirect(2, 1), "the PCIe path between gpu1 and rdma1 is slow"}};
  unsigned seed = 0;
  for (const auto& [is_affected, words] : cases) {
    for (const double share : {0.92, 0.8, 0.5, 0.2}) {
      for (const auto& suites : {std::vector<std::string>{"rdma"}, {"rdma", "nccl", "rails"}}) {
        Fleet fleet{5 + static_cast<int>(++seed % 3), 4, suites};
        fleet.seed = seed;
        fleet.faults = {slow(is_affected, share)};
        const Judged judged{fleet};
        EXPECT_EQ(judged.failures, Places{"node3 nic1 slow"}) << share << judged.text();
        EXPECT_EQ(judged.warnings, Places{}) << share << judged.text();
        EXPECT_TRUE(judged.says(words)) << share;
        EXPECT_EQ(judged.hosts.substr(0, 5), "PPFPP");
      }
    }
  }
}

TEST(RdmaVerdict, AHostOnItsOwnShowsASlowPathToItsGpu) {
  Fleet fleet{1, 8, {"rdma"}};
  fleet.faults = {slow(through_gpudirect(0, 3), 0.3)};
  const Judged judged{fleet};
  EXPECT_EQ(judged.failures, Places{"node1 nic3 slow"});
  EXPECT_TRUE(judged.says("the PCIe path between gpu3 and rdma3 is slow"));
}

TEST(RdmaVerdict, AFleetThatIsSlowAlikeFailsByItsPortsRate) {
  Fleet fleet{4, 2, {"rdma"}};
  fleet.faults = {slow(of_metric("rdma/write/gpu/pair"), 0.6)};
  const Judged judged{fleet};
  EXPECT_EQ(judged.judgement.verdict, Verdict::fail);
  EXPECT_TRUE(judged.says("70% of a 400 Gbit/s port"));
}

TEST(RdmaVerdict, AGpuThatIsFarFromItsAdapterByDesignDoesNotFail) {
  Fleet fleet{4, 2, {"rdma"}};
  for (Host& host : fleet.inventory.hosts) {
    for (Nic& nic : host.nics) nic.bridges = {nic.pci};
  }
  fleet.faults = {slow([](const Task& task) { return !task.test->gpus.empty(); }, 0.25)};
  EXPECT_EQ(Judged{fleet}.hosts, "PPPP");
}

TEST(RdmaVerdict, ACutCableOrWrongDataIsOneFindingOnItsAdapter) {
  for (const auto& [fault, place] : {std::pair{broken(through_cable(2, 1), Kind::crash), "node3 nic1 crash"},
                                     {broken(through_adapter(2, 1), Kind::corrupt), "node3 nic1 corrupt"}}) {
    Fleet fleet{6, 2, {"rdma", "rails"}};
    fleet.faults = {fault};
    const Judged judged{fleet};
    EXPECT_EQ(judged.failures, Places{place}) << judged.text();
    EXPECT_EQ(judged.hosts, "PPFPPP");
    EXPECT_TRUE(judged.says(std::string{place}.ends_with("crash") ? "its cable" : "this adapter"));
  }
}

}  // namespace
}  // namespace shakedown::fleets
