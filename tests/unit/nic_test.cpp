#include <fmt/core.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <random>

#include "corpus.hpp"
#include "judged_fleet.hpp"
#include "model/fabric_adapters.hpp"
#include "model/nccl_adapters.hpp"
#include "model/result_readings.hpp"
#include "model/serialize.hpp"
#include "order_fleet.hpp"
#include "plan/nic_choice.hpp"
#include "plan/placement.hpp"
#include "topology/nic_state.hpp"
#include "topology/topology_file.hpp"

namespace shakedown {
namespace {

namespace fs = std::filesystem;
using order_test::Lines;
using order_test::says;
using Numbers = std::vector<int>;

// A folder laid out as the kernel lays out /sys.
class Sysfs : public testing::Test {
 protected:
  void TearDown() override { fs::remove_all(root); }

  void write(const fs::path& file, const std::string& text) const {
    fs::create_directories((root / file).parent_path());
    std::ofstream{root / file} << text << '\n';
  }
  void add_port(const std::string& device, int port, bool is_up, int rate, const char* layer) const {
    const fs::path folder = fmt::format("class/infiniband/{}/ports/{}", device, port);
    write(folder / "state", is_up ? "4: ACTIVE" : "1: DOWN");
    write(folder / "rate", fmt::format("{} Gb/sec (4X)", rate));
    write(folder / "link_layer", layer);
  }
  void add_member(const std::string& name, const std::string& pci, bool is_up, const char* mode) const {
    const fs::path folder = fs::path{"class/net"} / name;
    write(folder / "operstate", is_up ? "up" : "down");
    write(folder / "speed", is_up ? "200000" : "-1");
    write(folder / "carrier_down_count", "1");
    write(folder / "device/uevent", "DRIVER=mlx5_core\nPCI_SLOT_NAME=" + pci);
    write(folder / "master/bonding/slaves", "eth0 eth1");
    write(folder / "master/bonding/mode", mode);
    fs::create_directories(root / "bus/pci/devices" / pci / "net");
    fs::remove(root / "bus/pci/devices" / pci / "net" / name);
    fs::create_directory_symlink(root / folder, root / "bus/pci/devices" / pci / "net" / name);
  }
  std::vector<Nic> survey(std::vector<Nic> nics) const {
    topology::survey_nics(nics, root);
    return nics;
  }

  fs::path root = fs::temp_directory_path() / fmt::format("shakedown-sysfs-{}", getpid());
};

TEST_F(Sysfs, AnAdapterWithPortOneDownIsRatedByItsDataPorts) {
  for (int port = 1; port <= 12; ++port)
    add_port("mlx5_0", port, port % 3 == 0, port % 3 == 0 ? 200 : 40, "Ethernet");
  const Nic nic = survey({{{.pci = "00aa:14:00.0"}, "mlx5_0", true}}).front();
  EXPECT_TRUE(nic.active);
  EXPECT_EQ(nic.active_ports, (Numbers{3, 6, 9, 12}));
  EXPECT_EQ(state_of(nic).gbit_per_s, 800);
  EXPECT_FALSE(is_barred_from_nccl(nic, {{"NCCL_IB_HCA", "mlx5_0:3"}}));
  EXPECT_TRUE(is_barred_from_nccl(nic, {{"NCCL_IB_HCA", "mlx5_0:1"}}));
  const Host host{.nics = {nic}};
  EXPECT_EQ(nccl_list_of_adapters(host, {.nic = 0}, {{"NCCL_IB_HCA", "^mlx5_0:6"}}),
            "=mlx5_0:3,mlx5_0:9,mlx5_0:12");
}

TEST_F(Sysfs, ABondIsRatedByTheMembersThatCarryData) {
  add_port("mlx5_bond_0", 1, true, 200, "Ethernet");
  const auto bond = [&](bool second_is_up, const char* mode) {
    add_member("eth0", "00aa:14:00.0", true, mode);
    add_member("eth1", "00aa:14:00.1", second_is_up, mode);
    return survey({{{.pci = "00aa:14:00.0"}, "mlx5_bond_0", true}, {{.pci = "00aa:14:00.1"}, "eth1"}});
  };
  const std::vector<Nic> whole = bond(true, "802.3ad 4");
  EXPECT_EQ(state_of(whole[0]).gbit_per_s, 400);
  EXPECT_EQ(state_of(whole[0]).counters.at("carrier_down_count"), 2);
  EXPECT_EQ(whole[1].part_of, whole[0].pci);
  EXPECT_EQ(state_of(bond(true, "active-backup 1")[0]).gbit_per_s, 200);
  const NicState halved = state_of(bond(false, "802.3ad 4")[0]);
  EXPECT_EQ(halved.gbit_per_s, 200);
  EXPECT_EQ(halved.bond_members.at(1).state, "DOWN");
}

TEST_F(Sysfs, BondedPortsThatKeepTheirOwnDevicesAreTwoAdapters) {
  add_port("mlx5_0", 1, true, 200, "Ethernet");
  add_member("eth0", "00aa:14:00.0", true, "802.3ad 4");
  add_member("eth1", "00aa:14:00.1", true, "802.3ad 4");
  write("class/net/eth1/device/infiniband/mlx5_1/fw_ver", "1");
  EXPECT_EQ(state_of(survey({{{.pci = "00aa:14:00.0"}, "mlx5_0", true}})[0]).gbit_per_s, 200);
}

TEST_F(Sysfs, AVirtualFunctionIsPartOfItsPhysicalOneUnlessThatIsHidden) {
  write("bus/pci/devices/00aa:14:00.2/physfn/uevent", "PCI_SLOT_NAME=00aa:14:00.0");
  for (const bool is_visible : {true, false}) {
    const auto nics =
        survey({{{.pci = "00aa:14:00.0"}, "mlx5_0", is_visible}, {{.pci = "00aa:14:00.2"}, "mlx5_8", true}});
    EXPECT_EQ(nics[1].part_of, is_visible ? "00aa:14:00.0" : "");
  }
}

TEST_F(Sysfs, EfaHasCountersOfItsOwnAndIsNotHeldByNcclsVariable) {
  add_port("rdmap79s0", 1, true, 100, "Unknown");
  write("class/infiniband/rdmap79s0/ports/1/hw_counters/rx_drops", "7");
  const Host host{.nics = survey({{{.pci = "00aa:4f:00.0"}, "rdmap79s0", true}})};
  EXPECT_EQ(state_of(host.nics[0]).counters, (Counters{{"rx_drops", 7}}));
  EXPECT_EQ(nccl_list_of_adapters(host, {.nic = 0}, {}), "");
}

void set_port(Nic& nic, bool is_up, double rate = 400, const char* layer = "InfiniBand") {
  nic.active = is_up;
  nic.facts = encode(NicState{
      .port_state = is_up ? "ACTIVE" : "DOWN", .gbit_per_s = is_up ? rate : 10, .link_layer = layer});
}

Nic& add_nic(Host& host, const std::string& model, std::vector<std::string> bridges = {}) {
  const auto index = static_cast<int>(host.nics.size());
  Nic& nic = host.nics.emplace_back(Nic{{.index = index,
                                         .pci = fmt::format("01{:02x}:00:00.0", index),
                                         .model = model,
                                         .numa = 0,
                                         .bridges = std::move(bridges)},
                                        fmt::format("mlx5_{}", index),
                                        true});
  set_port(nic, true);
  return nic;
}

// As a virtual machine shows it, with no switches. The last NIC is the front end's.
void flatten(Host& host) {
  host.nics.clear();
  for (Gpu& gpu : host.gpus) {
    gpu.bridges.clear();
    gpu.numa = 0;
    add_nic(host, "ConnectX-7");
  }
  set_port(add_nic(host, "ConnectX-5"), true, 100, "Ethernet");
}

Numbers choose(Host& host, const std::map<std::string, std::string>& settings = {}) {
  for (Gpu& gpu : host.gpus) {
    gpu.nic.reset();
    gpu.extra_nics.clear();
  }
  plan::choose_nics(host, settings);
  Numbers chosen;
  for (const Gpu& gpu : host.gpus) std::ranges::copy(gpu.all_nics(), std::back_inserter(chosen));
  return chosen;
}

Host host_of(int gpus) { return fleets::Fleet{1, gpus}.inventory.hosts.front(); }

TEST(NicChoice, AGpuKeepsItsAdapterWhicheverPortsAreDown) {
  std::mt19937 random{3};
  Host host = host_of(4);
  flatten(host);
  for (int trial = 0; trial < 50; ++trial) {
    for (std::size_t nic = 0; nic < 4; ++nic) set_port(host.nics[nic], nic == 3 || random() % 2 == 0);
    EXPECT_EQ(choose(host), (Numbers{0, 1, 2, 3}));
  }
}

TEST(NicChoice, APortThatIsDownFailsOnAFlatBusOnOneHostOrAll) {
  for (const std::size_t spoiled : {1U, 3U}) {
    fleets::Fleet fleet{3, 4, {"rails"}};
    fleet.order = R"({"nics_per_host": 4})";
    fleets::Places expected;
    for (std::size_t index = 0; index < 3; ++index) {
      Host& host = fleet.inventory.hosts[index];
      flatten(host);
      set_port(host.nics[1], index >= spoiled);
      choose(host);
      if (index < spoiled) expected.insert(host.name + " nic1 link_state");
    }
    const fleets::Judged judged{fleet};
    EXPECT_EQ(judged.failures, expected) << judged.text();
    EXPECT_EQ(judged.hosts, spoiled == 1 ? "FPP" : "FFF");
  }
}

TEST(NicChoice, TheFrontEndDoesNotMakeUpTheOrderedCount) {
  fleets::Fleet fleet{1, 4, {"gemm"}};
  flatten(fleet.inventory.hosts[0]);
  choose(fleet.inventory.hosts[0]);
  fleet.order = R"({"nics_per_host": 4})";
  EXPECT_EQ(fleets::Judged{fleet}.hosts, "P");
  fleet.order = R"({"nics_per_host": 5})";
  EXPECT_TRUE(fleets::Judged{fleet}.says("4 RDMA ports are active, and 5 were ordered; 1 more"));
  // The first release's baselines counted it, and must still pass the hosts that they were made from.
  fleet.order =
      R"({"nics_per_host": 5, "comment": "Floors are 90% of the medians over 1 host. Add \"hosts\" to require a count."})";
  EXPECT_EQ(fleets::Judged{fleet}.hosts, "P");
}

TEST(NicChoice, FasterStorageAdaptersDoNotDisplaceTheGpusOwn) {
  Host host = host_of(8);
  for (int count = 0; count < 2; ++count) set_port(add_nic(host, "storage"), true, 800);
  EXPECT_EQ(choose(host), (Numbers{0, 1, 2, 3, 4, 5, 6, 7}));
}

TEST(NicChoice, AStorageAdapterOfTheSameModelIsNoGpusAndOneOfAnotherModelMayBe) {
  Host host = host_of(4);
  for (Nic& nic : host.nics) set_port(nic, true);
  add_nic(host, host.nics[0].model);
  host.nics[2].model = "BlueField-3";
  EXPECT_EQ(choose(host), (Numbers{0, 1, 2, 3}));
  EXPECT_EQ(fabric_adapters(host, {}).size(), 4U);
}

TEST(NicChoice, ASecondPortIsASpareUnlessMostCardsUseTheirs) {
  Host host = host_of(4);
  host.nics.clear();
  for (const Gpu& gpu : host.gpus) {
    const std::string card{card_of(add_nic(host, "ConnectX-7", gpu.bridges).pci)};
    add_nic(host, "ConnectX-7", gpu.bridges).pci = card + ".1";
  }
  set_port(host.nics[0], false);
  EXPECT_EQ(choose(host), (Numbers{1, 0, 2, 3, 4, 5, 6, 7}));
  for (const std::size_t nic : {3U, 5U, 7U}) set_port(host.nics[nic], false);
  EXPECT_EQ(choose(host), (Numbers{1, 2, 4, 6}));
}

TEST(NicChoice, VirtualFunctionsAreUsedOnlyWhereNcclMayUseNothingElse) {
  Host host = host_of(2);
  for (std::size_t index = 0; index < 2; ++index) {
    Nic& function = add_nic(host, "ConnectX VF", host.nics[index].bridges);
    function.part_of = host.nics[index].pci;
  }
  EXPECT_EQ(choose(host), (Numbers{0, 1}));
  EXPECT_EQ(choose(host, {{"NCCL_IB_HCA", "mlx5"}}), (Numbers{2, 3}));
}

fleets::Fleet with_four_ports_for_each_gpu() {
  fleets::Fleet fleet{3, 2, {"rails"}};
  for (Host& host : fleet.inventory.hosts) {
    host.nics.clear();
    for (const Gpu& gpu : host.gpus) {
      for (int port = 0; port < 4; ++port) set_port(add_nic(host, "EFA", gpu.bridges), true, 100, "Unknown");
    }
    choose(host);
  }
  return fleet;
}

TEST(SeveralNics, AGpuIsRatedByTheirSum) {
  fleets::Fleet fleet = with_four_ports_for_each_gpu();
  for (const char* order :
       {"{}", R"({"nic_gbit_per_s": 100})", R"({"nic_gbit_per_s": 400, "nics_per_host": 8})"}) {
    fleet.order = order;
    EXPECT_TRUE(fleets::Judged{fleet}.is_clean()) << fleets::Judged{fleet}.text();
  }
  fleet.order = R"({"nic_gbit_per_s": 800})";
  EXPECT_EQ(fleets::Judged{fleet}.hosts, "FFF");
  fleet.order = "{}";
  fleet.faults = {fleets::slow(fleets::of_metric("rails"), 0.2)};
  EXPECT_EQ(fleets::Judged{fleet}.judgement.verdict, Verdict::fail);
  EXPECT_TRUE(fleets::Judged{fleet}.says("4 times a 100 Gbit/s port"));
}

TEST(SeveralNics, OneThatIsDownIsNamedAloneForTheSlowRail) {
  fleets::Fleet fleet = with_four_ports_for_each_gpu();
  set_port(fleet.inventory.hosts[1].nics[4], false, 100, "Unknown");
  choose(fleet.inventory.hosts[1]);
  fleet.faults = {fleets::slow(fleets::through(1, 1, Resource::nic), 0.75)};
  EXPECT_EQ(fleets::Judged{fleet}.failures, fleets::Places{"node2 nic4 link_state"});
}

TEST(SeveralNics, ASlowRailNamesThemAll) {
  fleets::Fleet fleet = with_four_ports_for_each_gpu();
  fleet.faults = {fleets::slow(fleets::through(1, 1, Resource::nic), 0.75)};
  EXPECT_EQ(fleets::Judged{fleet}.failures, fleets::Places{"node2 nic4 slow"});
  EXPECT_TRUE(fleets::Judged{fleet}.says("also uses nic5, nic6, nic7"));
}

class RealTopologies : public CorpusTest {
 protected:
  static Host placed(const fs::path& file) {
    std::vector<Finding> notes;
    const Host machine = topology::read_topology_file(corpus() / file);
    return plan::place(plan::imagine_reports(machine, {}, 1, 1), {}, notes).hosts.front();
  }
  static Lines adapters_of(const fs::path& file) {
    const Host host = placed(file);
    Lines names;
    for (const Gpu& gpu : host.gpus) {
      for (const int nic : gpu.all_nics()) names.push_back(host.find_nic(nic)->device);
    }
    return names;
  }
};

TEST_F(RealTopologies, AdaptersAreChosenByRateAndThenByDistance) {
  EXPECT_EQ(adapters_of("topologies/xe8640-4xh100-snc4.xml"),
            (Lines{"mlx5_2", "mlx5_2", "mlx5_3", "mlx5_3"}));
  EXPECT_EQ(adapters_of("topologies/aws-p4d-8xa100-no-cores.xml"),
            (Lines{"rdmap16s27", "rdmap16s27", "rdmap32s27", "rdmap32s27", "rdmap144s27", "rdmap144s27",
                   "rdmap160s27", "rdmap160s27"}));
  EXPECT_EQ(adapters_of("topologies/aws-p6-8xb200-no-cores.xml"),
            (Lines{"rdmap79s0", "rdmap80s0", "rdmap96s0", "rdmap97s0", "rdmap113s0", "rdmap114s0",
                   "rdmap132s0", "rdmap133s0"}));
  EXPECT_EQ(adapters_of("topologies/turin-nps4-4xh200-nvml.xml"),
            (Lines{"mlx5_0", "mlx5_3", "mlx5_4", "mlx5_5"}));
}

TEST_F(RealTopologies, EachGpuOfAwsP5DrivesFourPorts) {
  for (const Gpu& gpu : placed("topologies/aws-p5-8xh100-no-cores.xml").gpus)
    EXPECT_EQ(gpu.all_nics().size(), 4U);
}

TEST_F(RealTopologies, TheSubnetManagersDeviceIsNoAdapter) {
  EXPECT_EQ(adapters_of("../cases/topologies/smi-devices.xml"),
            (Lines{"mlx5_0", "mlx5_1", "mlx5_2", "mlx5_3"}));
}

TEST(NicChecks, ABondWithADeadMemberFailsEvenOnAHostAlone) {
  order_test::Fleet fleet{1, 1};
  fleet.nics[0][0].after.bond_members = {{"eth0", "ACTIVE", 200}, {"eth1", "DOWN"}};
  EXPECT_EQ(fleet.inspect().findings, Lines{"fail link_state node1 nic0"});
  EXPECT_PRED2(says, fleet.inspect().message(), "down: eth1");
}

TEST(NicChecks, ALinkIsHeldToTheSameSlotOfOtherHosts) {
  order_test::Fleet fleet{3, 2};
  const auto narrow = [&](std::size_t host) {
    for (NicState* state : {&fleet.nics[host][1].before, &fleet.nics[host][1].after})
      state->hops[0].now = state->hops[0].capable = {4, 16};
  };
  narrow(1);
  EXPECT_EQ(fleet.inspect().findings, Lines{"fail link_state node2 nic1"});
  EXPECT_PRED2(says, fleet.inspect().message(), "Gen4 x16, where other hosts' run Gen5 x16");
  narrow(0);
  narrow(2);
  EXPECT_EQ(fleet.inspect().findings, Lines{});
}

TEST(NicChecks, AdaptersWithoutCountersAreOneWarningAndVirtualFunctionsNone) {
  order_test::Fleet fleet{1, 2};
  for (auto& nic : fleet.nics[0]) nic.before.counters = nic.after.counters = {};
  EXPECT_EQ(fleet.inspect().findings, Lines{"warn setup node1"});
  fleet = {1, 2};
  for (int count = 0; count < 16; ++count) {
    Nic& function = add_nic(fleet.host(0), "ConnectX VF");
    function.part_of = fleet.host(0).nics[0].pci;
    fleet.nics[0].push_back(fleet.nics[0][0]);
    fleet.nics[0].back().after.counters = {};
  }
  EXPECT_EQ(fleet.inspect().findings, Lines{});
}

TEST(NicChecks, PacketsLostInTheFabricOnlyWarnAndOnlyWhenMany) {
  order_test::Fleet fleet{1, 1};
  fleet.nics[0][0].before.counters["local_ack_timeout_err"] = 10;
  fleet.nics[0][0].after.counters["local_ack_timeout_err"] = 60;
  EXPECT_EQ(fleet.inspect().findings, Lines{});
  fleet.nics[0][0].after.counters["local_ack_timeout_err"] = 60000;
  EXPECT_EQ(fleet.inspect().findings, Lines{"warn errors node1 nic0"});
}

}  // namespace
}  // namespace shakedown
