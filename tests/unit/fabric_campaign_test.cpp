#include <fmt/core.h>

#include <random>

#include "judged_fleet.hpp"
#include "switched_fleet.hpp"

// Faults of the interconnect, on fleets built in memory. SHAKEDOWN_CAMPAIGN=64,200 runs 200 healthy fleets of
// 64 hosts and 200 faulty ones, in place of a slice.
namespace shakedown::fleets {
namespace {

using sim::Routing;

struct Size {
  int hosts = 64;
  int gpus = 2;
  unsigned fleets = 4;
};

Size size_of_campaign() {
  const char* wanted = std::getenv("SHAKEDOWN_CAMPAIGN");
  if (wanted == nullptr) return {};
  const std::string text = wanted;
  return {std::stoi(text), 8, static_cast<unsigned>(std::stoi(text.substr(text.find(',') + 1)))};
}

// Routes alternate between adaptive and hashed, and every third pair of fleets has only Slurm's view.
View view_of(unsigned seed) { return seed / 2 % 3 == 1 ? View::slurm : View::dump; }

SwitchedFleet fleet_of(Size size, unsigned seed) {
  SwitchedFleet fleet{size.hosts,
                      size.gpus,
                      SwitchedFleet::usual_tree(seed % 2 == 0 ? Routing::adaptive : Routing::ecmp),
                      view_of(seed),
                      {"nccl", "rdma", "uplinks", "rails", "network"}};
  fleet.seed = seed;
  return fleet;
}

struct Planted {
  std::string kind;
  std::string finding;
  std::string words;  // That its message must hold.
};

// Every fleet has a slow NIC and a slow path to a NIC, and either a slow spine or a slow leaf and a lost
// uplink. Those two are on different rails, and have no bad NIC under them.
std::vector<Planted> plant_faults(SwitchedFleet& fleet, Size size) {
  std::mt19937 random{fleet.seed};
  const auto below = [&](int count) { return static_cast<int>(random() % static_cast<unsigned>(count)); };
  const bool is_dump = view_of(fleet.seed) == View::dump;
  const auto leaf_finding = [&](const std::string& leaf) {
    return "leaf " + (is_dump ? leaf : leaf.substr(0, leaf.find('_'))) + " slow";
  };
  std::vector<Planted> planted;
  std::string slow_leaf;
  std::string short_leaf;
  if (is_dump && fleet.seed / 2 % 3 == 2) {
    fleet.tree.speeds[sim::FatTree::spine_name(below(9))] = below(2) == 0 ? 0.5 : 0.25;
    planted.push_back({"a slow spine", "spine one of spine1, spine2, spine3 and 6 more slow"});
  } else {
    // A lost uplink shows only under a leaf that has all 18 hosts.
    const int full = size.hosts / 18;
    const int unit = below(full);
    const int rail = below(size.gpus);
    short_leaf = fleet.tree.leaf_of(18 * unit, rail);
    fleet.tree.uplinks_down[short_leaf] = 1;
    planted.push_back({"one uplink lost of 18", leaf_finding(short_leaf)});
    do {
      slow_leaf = fleet.tree.leaf_of(below(size.hosts), (rail + 1 + below(size.gpus - 1)) % size.gpus);
    } while (leaf_finding(slow_leaf) == planted.front().finding);
    fleet.tree.speeds[slow_leaf] = std::array{0.9, 0.75, 0.5}.at(static_cast<std::size_t>(below(3)));
    planted.push_back({"a slow leaf", leaf_finding(slow_leaf)});
  }
  std::set<int> taken;
  for (const bool is_path : {false, true}) {
    int host = 0;
    int nic = 0;
    do {
      host = below(size.hosts);
      nic = below(size.gpus);
    } while (fleet.tree.leaf_of(host, nic) == slow_leaf || fleet.tree.leaf_of(host, nic) == short_leaf ||
             !taken.insert(host).second);
    const auto index = static_cast<std::size_t>(host);
    fleet.faults.push_back(is_path ? slow(through_gpudirect(index, nic), below(2) == 0 ? 0.85 : 0.5)
                                   : slow(through_adapter(index, nic), 0.92));
    planted.push_back({is_path ? "a GPU's slow path to its NIC" : "a NIC 8% slow",
                       fmt::format("node{} nic{} slow", host + 1, nic),
                       is_path ? fmt::format("the PCIe path between gpu{}", nic) : ""});
  }
  return planted;
}

TEST(FabricCampaign, NamesSwitchesAndNicsAndDrainsNoHostForASwitch) {
  const Size size = size_of_campaign();
  std::map<std::string, std::pair<int, int>> named_of_planted;
  std::string misses;
  for (unsigned seed = 0; seed < std::max(size.fleets, 6U); ++seed) {
    SwitchedFleet fleet = fleet_of(size, seed);
    const std::vector<Planted> planted = plant_faults(fleet, size);
    const Judged judged{fleet.run()};
    for (const Planted& fault : planted) {
      // A spine that costs under a tenth only warns.
      const bool is_found = judged.failures.contains(fault.finding) ||
                            (fault.finding.starts_with("spine") && judged.warnings.contains(fault.finding));
      const bool is_named = is_found && judged.says(fault.words);
      named_of_planted[fault.kind].first += is_named ? 1 : 0;
      ++named_of_planted[fault.kind].second;
      if (!is_named)
        misses += fmt::format("seed {}: {}, {}\n{}", seed, fault.kind, fault.finding, judged.text());
    }
    for (const std::string& failure : judged.failures)
      EXPECT_EQ(std::ranges::count(planted, failure, &Planted::finding), 1)
          << "seed " << seed << ": " << failure << "\n"
          << judged.text();
  }
  for (const auto& [kind, counts] : named_of_planted) {
    fmt::print("{} hosts, {}: {} of {} named\n", size.hosts, kind, counts.first, counts.second);
    EXPECT_GE(100 * counts.first, 99 * counts.second) << kind;
  }
  fmt::print("{}", misses);
}

TEST(FabricCampaign, PassesHealthyFleets) {
  const Size size = size_of_campaign();
  int warned = 0;
  for (unsigned seed = 0; seed < size.fleets; ++seed) {
    const Judged judged{fleet_of(size, seed).run()};
    EXPECT_EQ(judged.judgement.verdict, Verdict::pass) << "seed " << seed << ": " << judged.text();
    warned += judged.warnings.empty() ? 0 : 1;
    if (!judged.warnings.empty()) fmt::print("seed {}: {}", seed, judged.text());
  }
  fmt::print("{} hosts, {} healthy fleets: {} had a warning\n", size.hosts, size.fleets, warned);
  EXPECT_LE(warned, size.fleets / 20);
}

}  // namespace
}  // namespace shakedown::fleets
