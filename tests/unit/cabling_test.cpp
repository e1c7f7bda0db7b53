#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "core/files.hpp"
#include "import/words.hpp"
#include "judge/judge.hpp"
#include "model/names.hpp"
#include "report/html/page_fabric.hpp"
#include "tests/unit/corpus.hpp"
#include "tests/unit/dump_builder.hpp"
#include "tests/unit/fleet_builder.hpp"

namespace shakedown::dumps {
namespace {

using Lines = std::vector<std::string>;

constexpr const char* factory_description = "MT4129 ConnectX7   Mellanox Technologies";

Judgement judged(const Dump& dump, unsigned seed = 0) { return judge::judge(imported(dump.fabric(seed))); }

// "fail leaf leaf1_0" for each finding that names a component.
std::vector<std::string> faults_in(const Judgement& judgement) {
  std::vector<std::string> faults;
  for (const Finding& finding : judgement.findings) {
    if (finding.component)
      faults.push_back(fmt::format("{} {} {}", name_of(finding.severity), name_of(finding.component->kind),
                                   finding.component->name));
  }
  return faults;
}

std::vector<std::string> faults_in(const Dump& dump) { return faults_in(judged(dump)); }

// Spine N of each pod leads to the cores of group N.
Dump three_tiers(const std::vector<int>& hosts_of_pods) {
  Dump dump;
  char pod = 'a';
  for (const int hosts : hosts_of_pods) {
    const std::string prefix{pod++, '-'};
    dump.add({.hosts = hosts, .prefix = prefix});
    for (int spine = 1; spine <= 4; ++spine)
      dump.uplink(fmt::format("{}spine{}", prefix, spine), fmt::format("core{}_", spine), 2, 8);
  }
  return dump;
}

void add_nodes(Dump& dump, const std::string& family, int count, const std::vector<std::string>& switches,
               const std::string& rate) {
  for (int node = 1; node <= count; ++node) {
    for (std::size_t port = 0; port < switches.size(); ++port)
      dump.link(fmt::format("{}{} mlx5_{}", family, node, port), switches[port], rate);
  }
}

// Adapters fill the leaves in order, whatever their host.
Dump without_rails(int hosts, int adapters, int ports) {
  Dump dump;
  for (int at = 0; at < hosts * adapters; ++at) {
    const std::string leaf = fmt::format("leaf{}", at / ports + 1);
    if (at % ports == 0) dump.uplink(leaf, "spine", 4, 2);
    dump.link(fmt::format("node{} mlx5_{}", at / adapters + 1, at % adapters), leaf);
  }
  return dump;
}

std::map<std::string, Dump> healthy_fabrics() {
  std::map<std::string, Dump> all{{"rails", Dump{Tree{}}},
                                  {"one unit", Dump{{.hosts = 8}}},
                                  {"no spines", Dump{{.hosts = 8, .spines = 0}}},
                                  {"a last unit of one host", Dump{{.hosts = 25}}},
                                  {"three tiers", three_tiers({16, 16, 16})},
                                  {"three tiers and one pod", three_tiers({16})},
                                  {"three tiers and a nearly empty pod", three_tiers({16, 16, 1})},
                                  {"whole hosts on a leaf", without_rails(16, 8, 32)},
                                  {"hosts across two leaves", without_rails(17, 8, 20)},
                                  {"one adapter a host", without_rails(70, 1, 16)}};
  const auto variant = [&](const std::string& name, const Tree& tree = {}) -> Dump& {
    return all[name] = Dump{tree};
  };
  for (int rail = 0; rail < 4; ++rail) {
    Dump& dump =
        rail == 0 ? variant("a last unit with fewer uplinks") : all["a last unit with fewer uplinks"];
    dump.uplink(fmt::format("leaf4_{}", rail), "spine", 3, 1);
    for (int host = 25; host < 28; ++host)
      dump.link(fmt::format("node{} mlx5_{}", host, rail), fmt::format("leaf4_{}", rail));
  }
  variant("a leaf with no hosts yet").uplink("leaf4_0", "spine", 4, 2);
  add_nodes(variant("managers on two leaves"), "ufm", 2, {"leaf3_2", "leaf3_3"}, "4xHDR");
  add_nodes(variant("storage on two spines"), "oss", 4, {"spine1", "spine2"}, "2xNDR");
  add_nodes(all["a manager on a core"] = three_tiers({16, 16}), "ufm", 1, {"core1_1"}, "4xEDR");
  Dump& storage = variant("storage on oversubscribed leaves");
  for (const char* leaf : {"leaf9_0", "leaf9_1"}) storage.uplink(leaf, "spine", 2, 1);
  add_nodes(storage, "oss", 12, {"leaf9_0", "leaf9_1"}, "4xHDR");
  Dump& slow_port = variant("a slower fifth adapter in each host");
  slow_port.uplink("front", "spine", 4, 2);
  for (int host = 1; host <= 24; ++host) slow_port.link(fmt::format("node{} mlx5_4", host), "front", "2xNDR");
  Dump& uneven = variant("uplinks that the spines do not divide", {.cables = 1});
  for (int leaf = 0; leaf < 12; ++leaf)
    uneven.link(fmt::format("leaf{}_{}", leaf / 4 + 1, leaf % 4), fmt::format("spine{}", leaf % 4 + 1));
  Dump& planes = variant("separate spines for each rail", {.spines = 0});
  for (int leaf = 0; leaf < 12; ++leaf)
    planes.uplink(fmt::format("leaf{}_{}", leaf / 4 + 1, leaf % 4), fmt::format("spine{}_", leaf % 4), 2, 4);
  Dump& names = variant("two naming schemes, and adapters with none");
  for (int at = 0; at < 24; ++at)
    names.descriptions[fmt::format("node{} mlx5_{}", at / 4 + 1, at % 4)] =
        fmt::format("node{} HCA-{}", at / 4 + 1, at % 4 + 1);
  for (const char* adapter : {"node9 mlx5_0", "node18 mlx5_2", "node19 mlx5_2"})
    names.descriptions[adapter] = factory_description;
  return all;
}

TEST(Cabling, IsQuietOnHealthyFabricsOfEveryShape) {
  for (const auto& [shape, dump] : healthy_fabrics()) {
    const Judgement judgement = judged(dump);
    EXPECT_EQ(faults_in(judgement), Lines{}) << shape;
    EXPECT_EQ(judgement.verdict, Verdict::pass) << shape;
  }
}

TEST(Cabling, TellsTheTiersApartWhereverTheNodesHang) {
  for (const auto& [shape, dump] : healthy_fabrics()) {
    for (const Switch& one : dump.fabric().switches) {
      const auto has = [&](const char* word) { return one.name.find(word) != std::string::npos; };
      EXPECT_EQ(one.level, has("core") ? 2 : has("spine") ? 1 : 0) << shape << ": " << one.name;
    }
  }
}

TEST(Cabling, NamesBothEndsOfAMissingUplinkAndFailsNoHost) {
  Dump dump{Tree{}};
  dump.cut("leaf2_1", "spine3");
  const Judgement judgement = judged(dump);
  EXPECT_EQ(faults_in(judgement), (Lines{"fail leaf leaf2_1"}));
  EXPECT_EQ(judgement.findings[0].message,
            "it has 7 uplinks, and its peers have 8. Missing: 1 to spine3 (likely port 5 here and port "
            "11 there)");
  EXPECT_EQ(judgement.findings[0].hosts, (FabricMap::Indexes{8, 9, 10, 11, 12, 13, 14, 15}));
  EXPECT_EQ(judgement.verdict, Verdict::fail);
  EXPECT_EQ(fleets::verdicts_of(judgement), std::string(24, 'P'));
}

TEST(Cabling, FindsMissingUplinksWhenMostLeavesLackOne) {
  Dump dump{Tree{}};
  for (int leaf = 0; leaf < 8; ++leaf) dump.cut(fmt::format("leaf{}_{}", leaf / 4 + 1, leaf % 4), "spine1");
  EXPECT_EQ(faults_in(dump).size(), 8U);
}

TEST(Cabling, FindsALeafThatHasLostEveryUplink) {
  Dump dump{Tree{}};
  std::erase_if(dump.links, [](const Link& link) { return link.from == "leaf2_1"; });
  add_nodes(dump, "oss", 4, {"leaf9"}, "4xHDR");
  EXPECT_EQ(faults_in(dump), Lines{"fail leaf leaf2_1"});
}

TEST(Cabling, OneExtraUplinkSetsNoStandard) {
  Dump dump{Tree{}};
  dump.link("leaf1_0", "spine1");
  EXPECT_EQ(faults_in(dump), Lines{});
}

TEST(Cabling, WarnsOfAnUplinkOnTheWrongSpine) {
  Dump dump{Tree{}};
  dump.cut("leaf1_0", "spine1");
  dump.link("leaf1_0", "spine2");
  EXPECT_EQ(faults_in(dump), (Lines{"warn leaf leaf1_0"}));
}

TEST(Cabling, ChecksTheTierAboveTheSpines) {
  Dump dump = three_tiers({16, 16, 16});
  dump.cut("b-spine2", "core2_1");
  std::erase_if(dump.links, [](const Link& link) { return link.from == "c-spine4"; });
  EXPECT_EQ(faults_in(dump), (Lines{"fail spine b-spine2", "fail spine c-spine4"}));
}

TEST(Cabling, NamesASwitchOnceWhenAllItsLinksAreSlow) {
  Dump dump{Tree{}};
  for (Link& link : dump.links) {
    if (link.to == "spine2") link.rate = "4xHDR";
  }
  EXPECT_EQ(faults_in(dump), (Lines{"fail spine spine2"}));
}

TEST(Cabling, AnUnknownAdapterFailsOnOneLaneAndWarnsWhenOnlySlower) {
  Dump dump{Tree{}};
  for (const auto& [adapter, rate] :
       {std::pair{"node1 mlx5_0", "1xNDR"}, std::pair{"node1 mlx5_1", "4xHDR"}}) {
    dump.descriptions[adapter] = factory_description;
    dump.find(adapter).rate = rate;
  }
  EXPECT_EQ(faults_in(dump), (Lines{"fail cable adapter 0x0000000000001005 port 1 to leaf1_0 port 9",
                                    "warn cable adapter 0x000000000000100e port 1 to leaf1_1 port 9"}));
}

TEST(Cabling, SaysWhereACableOnTheWrongRailBelongs) {
  Dump dump{Tree{}};
  dump.cut("node3 mlx5_1");
  dump.link("node3 mlx5_1", "leaf2_2");
  dump.find("node3 mlx5_1").from_port = 1;
  const Judgement judgement = judged(dump);
  EXPECT_EQ(faults_in(judgement), (Lines{"fail cable node3 mlx5_1 port 1 to leaf2_2 port 17"}));
  EXPECT_EQ(judgement.findings[0].fix, "move the cable to leaf1_1");
  EXPECT_EQ(judgement.hosts[2], Verdict::incomplete);
}

TEST(Cabling, FindsAnAbsentLeafWhoseNameCannotBeInferred) {
  Dump dump{Tree{}};
  for (int leaf = 0; leaf < 12; ++leaf)
    dump.descriptions[fmt::format("leaf{}_{}", leaf / 4 + 1, leaf % 4)] = fmt::format("sw{}", leaf);
  dump.remove("leaf2_3");
  EXPECT_EQ(faults_in(dump), (Lines{"fail leaf for mlx5_3 beside sw4"}));
}

TEST(Cabling, FindsAnyOneFaultInAnyRailOptimisedTreeAndNothingElse) {
  for (unsigned seed = 0; seed < 150; ++seed) {
    std::mt19937 random{seed};
    const auto pick = [&](int least, int most) { return std::uniform_int_distribution{least, most}(random); };
    Tree tree{
        .hosts_per_unit = pick(4, 7), .rails = 1 << pick(1, 3), .spines = pick(1, 4), .cables = pick(2, 3)};
    const int units = pick(2, 3);
    tree.hosts = units * tree.hosts_per_unit + pick(0, 3);
    Dump dump{tree};
    const int host = pick(0, units * tree.hosts_per_unit - 1);
    const int rail = pick(0, tree.rails - 1);
    const std::string adapter = fmt::format("node{} mlx5_{}", host + 1, rail);
    const std::string other = fmt::format("node{} mlx5_{}", host + 1, (rail + 1) % tree.rails);
    const std::string leaf = dump.find(adapter).to;
    const auto cable_from = [&](const std::string& from) {
      const Link& link = dump.find(from);
      return fmt::format("fail cable {} port {} to {} port {}", from, link.from_port, link.to, link.to_port);
    };
    Lines expected;
    if (seed % 7 == 1) {
      dump.cut(leaf);
      expected = {"fail leaf " + leaf};
    } else if (seed % 7 == 2) {
      dump.remove(leaf);
      expected = {"fail leaf " + leaf};
    } else if (seed % 7 == 3) {
      dump.find(leaf).rate = "4xHDR";
      expected = {cable_from(leaf)};
    } else if (seed % 7 == 4) {
      dump.find(adapter).rate = "2xNDR";
      expected = {cable_from(adapter)};
    } else if (seed % 7 == 5) {
      dump.swap_leaves(adapter, other);
      expected = {cable_from(std::min(adapter, other)), cable_from(std::max(adapter, other))};
    } else if (seed % 7 == 6) {
      dump.cut(adapter);
      expected = {fmt::format("{} cable {} to {}", tree.rails > 2 ? "fail" : "warn", adapter, leaf)};
    }
    EXPECT_EQ(faults_in(judged(dump, seed)), expected) << "seed " << seed;
  }
}

TEST(FabricDrawing, MarksEveryLeafThatAFindingSuspects) {
  const shakedown::Run run = imported(Dump{Tree{}}.fabric());
  const Finding finding{.kind = Kind::slow,
                        .component = FabricComponent{ComponentKind::leaf, "leaf1_2 or leaf3_2"}};
  const Json page = Json::parse(report::fabric_json(run.inventory, {.findings = {finding}}));
  Lines marked;
  for (const Json& mark : page["marks"]) marked.push_back(page["switches"][mark["at"].get<std::size_t>()][0]);
  EXPECT_EQ(marked, (Lines{"leaf1_2", "leaf3_2"}));
}

// The run has the first four hosts of the dump, under other names.
class CablingInARun : public testing::Test {
 protected:
  Judgement judge_run() {
    fleets::Fleet fleet{4, 4, {"gemm"}, "bf16"};
    for (std::size_t host = 0; host < 4; ++host) {
      fleet.inventory.hosts[host].name = fmt::format("vm{}", host + 1);
      for (Nic& nic : fleet.inventory.hosts[host].nics) {
        Json facts = nic.facts.empty() ? Json::object() : nic.facts.parse();
        facts["guid"] = fmt::format("0000:0000:0000:{:04x}",
                                    dump.guids.at(fmt::format("node{} mlx5_{}", host + 1, nic.index)));
        facts["gbit_per_s"] = 400;
        nic.facts = facts;
      }
    }
    Fabric fabric = dump.fabric();
    logs::join_to_run(fabric, fleet.inventory.hosts);
    fleet.inventory.fabric = std::make_shared<const Fabric>(std::move(fabric));
    return judge::judge(fleet.run());
  }

  Dump dump{Tree{}};
};

TEST_F(CablingInARun, FaultsThatItsHostsDoNotUseOnlyWarn) {
  dump.cut("leaf2_0");
  dump.swap_leaves("node7 mlx5_0", "node7 mlx5_1");
  const Judgement judgement = judge_run();
  EXPECT_EQ(faults_in(judgement),
            (Lines{"warn leaf leaf2_0", "warn cable node7 mlx5_0 port 1 to leaf1_1 port 15",
                   "warn cable node7 mlx5_1 port 1 to leaf1_0 port 15"}));
  EXPECT_EQ(judgement.verdict, Verdict::pass);
}

TEST_F(CablingInARun, AFaultOverItsHostsFailsTheRunAndNoHost) {
  dump.cut("leaf1_0");
  dump.swap_leaves("node2 mlx5_0", "node2 mlx5_1");
  const Judgement judgement = judge_run();
  EXPECT_EQ(judgement.verdict, Verdict::fail);
  EXPECT_EQ(judgement.findings[0].hosts, (FabricMap::Indexes{0, 1, 2, 3}));
  EXPECT_EQ(fleets::verdicts_of(judgement), "PIPP");
}

TEST_F(CablingInARun, APortThatHasRecoveredSinceTheDumpOnlyWarns) {
  dump.find("node1 mlx5_0").rate = "1xNDR";
  EXPECT_EQ(faults_in(judge_run()), (Lines{"warn cable node1 mlx5_0 port 1 to leaf1_0 port 9"}));
}

TEST_F(CablingInARun, ListsTheHostsThatTheDumpLacks) {
  for (int rail = 0; rail < 4; ++rail) dump.cut(fmt::format("node3 mlx5_{}", rail));
  EXPECT_EQ(judge_run().findings.at(0).message, "dump lacks 1 host: vm3");
}

using RealCabling = CorpusTest;

TEST_F(RealCabling, TheRealDumpGivesItsMissingUplinksItsAbsentLeafAndItsSwap) {
  const std::string text = read_file(corpus() / "fabric/ibnetdiscover-topograph-real-ndr.out", MiB);
  const Judgement judgement = judge::judge(imported(logs::read_fabric("dump", text)));
  const std::vector<std::string> faults = faults_in(judgement);
  ASSERT_EQ(faults.size(), 15U);
  EXPECT_EQ(faults[0], "fail leaf A09-P1-IBLEAF-03-01");
  int missing = 0;
  for (std::size_t at = 1; at <= 12; ++at) {
    EXPECT_PRED2(logs::contains, judgement.findings[at].message, "uplinks, and its peers have 18. Missing: ");
    missing += 18 - std::stoi(judgement.findings[at].message.substr(std::size("it has")));
  }
  EXPECT_EQ(missing, 26);
  EXPECT_EQ(faults[13], "fail cable b08-p1-dgx-08-c01 HCA-5 port 1 to B09-P1-IBLEAF-04-08 port 1");
  EXPECT_EQ(faults[14], "fail cable b08-p1-dgx-08-c01 HCA-6 port 1 to B09-P1-IBLEAF-03-08 port 1");
  EXPECT_EQ(std::ranges::count(judgement.hosts, Verdict::fail), 0);
}

}  // namespace
}  // namespace shakedown::dumps
