#include <gtest/gtest.h>

#include "core/files.hpp"
#include "core/text.hpp"
#include "import/host_list.hpp"
#include "import/words.hpp"
#include "tests/unit/corpus.hpp"
#include "tests/unit/dump_builder.hpp"

namespace shakedown::logs {
namespace {

using Lines = std::vector<std::string>;

std::vector<std::string> cables_in(const Fabric& fabric) {
  std::vector<std::string> names;
  names.reserve(fabric.cables.size());
  for (std::size_t cable = 0; cable < fabric.cables.size(); ++cable)
    names.push_back(cable_name(fabric, cable));
  std::ranges::sort(names);
  return names;
}

std::vector<std::string> cables_in(std::string_view text) { return cables_in(read_fabric("file", text)); }

std::string refusal_of(std::string_view text) {
  try {
    read_fabric("file", text);
  } catch (const UsageError& error) {
    return error.what();
  }
  return "accepted";
}

const dumps::Dump small{{.hosts = 4, .hosts_per_unit = 2, .rails = 2, .spines = 2, .cables = 1}};

TEST(FabricFile, ADumpGivesEachCableOnceWhateverItsOrderOrEncoding) {
  std::vector<std::string> expected;
  expected.reserve(small.links.size());
  for (const dumps::Link& link : small.links)
    expected.push_back(
        fmt::format("{} port {} to {} port {}", link.from, link.from_port, link.to, link.to_port));
  std::ranges::sort(expected);
  for (unsigned seed = 0; seed < 20; ++seed) EXPECT_EQ(cables_in(small.text(seed)), expected);
  std::string windows = "\xff\xfe";
  for (const char letter : small.text())
    windows += letter == '\n' ? std::string{"\r\0\n\0", 4} : std::string{letter, '\0'};
  EXPECT_EQ(cables_in(windows), expected);
  EXPECT_EQ(cables_in("\xef\xbb\xbf$ sudo ibnetdiscover\n" + small.text() +
                      "src/query_smp.c:197; umad bad status 110\n" + small.text(1)),
            expected);
}

TEST(FabricFile, ADumpThatLostAnyPartIsRefusedWithALineOrStillHasEveryCable) {
  const std::string text = small.text();
  const std::vector<std::string> whole = cables_in(text);
  const auto check = [&](const std::string& damaged) {
    const std::string refusal = refusal_of(damaged);
    if (refusal == "accepted") {
      EXPECT_EQ(cables_in(damaged), whole);
    } else {
      EXPECT_PRED2(contains, refusal, "file, line ");
    }
  };
  for (std::size_t end = text.find('['); end < text.size(); end += 13) check(text.substr(0, end + 1));
  for (std::size_t at = text.find('\n'); at + 1 < text.size(); at = text.find('\n', at + 1))
    check(std::string{text}.erase(at, text.find('\n', at + 1) - at));
}

TEST(FabricFile, ADumpCutInsideItsLastSpeedKeepsTheOtherEndsSpeed) {
  const std::string text = small.text();
  for (const Cable& cable : read_fabric("file", text.substr(0, text.size() - 2)).cables)
    EXPECT_EQ(cable.gbit_per_s(), 400);
}

TEST(FabricFile, NamesThatSeveralNodesShareAreNotTrusted) {
  dumps::Dump dump = small;
  dump.descriptions = {{"spine1", "Quantum"},
                       {"spine2", "Quantum"},
                       {"node1 mlx5_0", "ubuntu HCA-1"},
                       {"node2 mlx5_0", "ubuntu HCA-1"}};
  const Fabric fabric = dump.fabric();
  EXPECT_EQ(host_names_in(fabric), (Lines{"node1", "node2", "node3", "node4"}));
  EXPECT_EQ(std::ranges::count(fabric.switches, "Quantum", &Switch::name), 0);
}

TEST(FabricFile, SlurmsFileIsReadAsSlurmReadsIt) {
  const Fabric fabric = read_fabric("file",
                                    "switchname=top SWITCHES=s[0-1],s0  # the root\r\n"
                                    "SwitchName=s0 Nodes=\"a[08-10]\" LinkSpeed=100\n"
                                    "SwitchName=s1 Nodes=r[1-2]n[1],\\\n  a08\n");
  EXPECT_EQ(cables_in(fabric), (Lines{"a08 to s0", "a08 to s1", "a09 to s0", "a10 to s0", "r1n1 to s1",
                                      "r2n1 to s1", "s0 to top", "s1 to top"}));
  EXPECT_EQ(fabric.switches.back().level, 1);
  EXPECT_FALSE(fabric.knows_cables());
}

TEST(FabricFile, ABadLineIsRefusedWithItsNumber) {
  for (const char* line :
       {"SwitchName=b Nodes=n[1-", "SwitchName=b Nodes=n[3-1]", "SwitchName=b Nodez=n1",
        "SwitchName=a Nodes=n2", "Nodes=n2", "SwitchName=b Switches=c", "SwitchName=b Switches=b",
        "SwitchName=b Nodes=n[0-99999999999]", "SwitchName=b Nodes=n[0-999][0-999]", "Include other.conf"})
    EXPECT_PRED2(contains, refusal_of(fmt::format("SwitchName=a Nodes=n1\n{}\n", line)), "file, line 2: ")
        << line;
  EXPECT_PRED2(contains, refusal_of("# A dump\nhello\n"), "file, line 2: ");
  EXPECT_PRED2(contains, refusal_of("- topology: one\n  tree:\n"), "scontrol show topology");
  EXPECT_PRED2(contains, refusal_of("\n"), "is empty");
}

TEST(FabricFile, AnyListOfNumbersExpandsToItsNames) {
  std::mt19937 random{1};
  for (int round = 0; round < 200; ++round) {
    std::vector<int> numbers;
    Names names;
    for (int number = 0; number < 120; number += 1 + static_cast<int>(random() % 3)) {
      numbers.push_back(number);
      names.push_back(fmt::format("n{}-ib", number));
    }
    const std::string list = "n[" + format_ranges(numbers) + "]-ib";
    EXPECT_EQ(expand_host_list(list, names.size()), names);
    EXPECT_EQ(expand_host_list(list, names.size() - 1), std::nullopt);
  }
}

std::vector<std::string> cables_from(const std::string& address, const std::string& pattern,
                                     const std::string& name = "n1.example") {
  const auto fabric =
      fabric_from_addresses({{.name = name, .slurm_address = address, .slurm_address_pattern = pattern}});
  return fabric ? cables_in(*fabric) : std::vector<std::string>{};
}

TEST(SlurmAddress, GivesTheSwitchesOverAHost) {
  EXPECT_EQ(cables_from("root.s1.n1", "switch.switch.node", "n1"), (Lines{"n1 to s1", "s1 to root"}));
  EXPECT_EQ(cables_from("s[4-7].s0.n1", "switch.switch.node"), (Lines{"n1.example to s0", "s0 to s[4-7]"}));
  EXPECT_EQ(cables_from("root..s0.n1.example", "switch.switch.switch.node"),
            (Lines{"n1.example to s0", "s0 to root"}));
  EXPECT_EQ(cables_from("b1.n1", "block.node"), (Lines{"n1.example to b1"}));
}

TEST(SlurmAddress, KeepsNamesWithDotsWhole) {
  EXPECT_EQ(cables_from("switch.2.1.switch.1.3.n1", "switch.switch.node"),
            (Lines{"n1.example to switch.2.1.switch.1.3"}));
}

TEST(SlurmAddress, IsIgnoredWithoutASwitchOrFromAnotherNode) {
  EXPECT_EQ(cables_from("n1", "node"), Lines{});
  EXPECT_EQ(cables_from("root.s1.nn1", "switch.switch.node"), Lines{});
}

TEST(FabricJoin, FindsHostsBySlurmsNameOrAShortNameThatIsUnique) {
  Fabric fabric = read_fabric("file", "SwitchName=s Nodes=a,b,c,d");
  const std::vector<Host> hosts{
      {.name = "ip-10", .slurm_node = "a"}, {.name = "B.site"}, {.name = "c.east"}, {.name = "c.west"}};
  EXPECT_EQ(join_to_run(fabric, hosts), 2U);
  EXPECT_EQ(fabric.adapters[0].host, 0U);
  EXPECT_EQ(fabric.adapters[1].host, 1U);
}

using FabricSamples = CorpusTest;

TEST_F(FabricSamples, AreAllRead) {
  // Switches, of them leaves, and adapters.
  const std::map<std::string, std::array<std::ptrdiff_t, 3>> expected{
      {"ibnetdiscover-rdma-core-manpage.txt", {2, 2, 4}},
      {"ibnetdiscover-superbench-3tier-hdr.txt", {8, 5, 10}},
      {"ibnetdiscover-topograph-no-links.out", {0, 0, 1}},
      {"ibnetdiscover-topograph-real-ndr.out", {40, 31, 542}},
      {"scontrol-show-topology-nvl576.txt", {2, 2, 18}},
      {"scontrol-show-topology-nvl72.txt", {3, 3, 54}},
      {"scontrol-show-topology-tree.txt", {3, 1, 32}},
      {"topology-block-slurm.conf", {8, 8, 32}},
      {"topology-block-topograph.conf", {12, 12, 96}},
      {"topology-tree-slurm-no-root.conf", {7, 5, 40}},
      {"topology-tree-topograph.conf", {19, 12, 96}}};
  for (const auto& [file, counts] : expected) {
    const Fabric fabric = read_fabric(file, read_file(corpus() / "fabric" / file, MiB));
    EXPECT_EQ((std::array{std::ssize(fabric.switches), std::ranges::count(fabric.switches, 0, &Switch::level),
                          std::ssize(fabric.adapters)}),
              counts)
        << file;
  }
}

TEST_F(FabricSamples, SuperBenchsListNamesTheVirtualMachines) {
  Fabric fabric =
      read_fabric("dump", read_file(corpus() / "fabric/ibnetdiscover-superbench-3tier-hdr.txt", MiB));
  name_adapters(fabric, "list", read_file(corpus() / "fabric/ibstat-guids-superbench.txt", MiB));
  ASSERT_EQ(host_names_in(fabric).size(), 10U);
  for (const std::string& name : host_names_in(fabric)) EXPECT_PRED2(contains, name, "vma414bbc00005");
}

}  // namespace
}  // namespace shakedown::logs
