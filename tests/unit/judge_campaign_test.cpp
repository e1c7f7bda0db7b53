#include <fmt/core.h>

#include <random>
#include <sstream>

#include "judged_fleet.hpp"
#include "report/text.hpp"

// The fault campaign on fleets built in memory. tests/bench/campaign.py runs one in the simulator.
namespace shakedown::fleets {
namespace {

const std::vector<std::string> suites{"copy", "gemm", "nccl", "rails", "network"};

// Plants faults on parts that no other fault touches, and remembers the finding that each should give.
class Saboteur {
 public:
  explicit Saboteur(Fleet& fleet) : fleet_{fleet}, random_{fleet.seed} {}

  void plant_on_a_part() {
    const auto [host, gpu] = free_place();
    constexpr std::array resources{Resource::hbm, Resource::pcie, Resource::peer_link, Resource::nic,
                                   Resource::compute};
    constexpr std::array shares{0.92, 0.85, 0.7, 0.5, 0.1};
    const Resource resource = resources.at(random_() % resources.size());
    const std::string place =
        fmt::format("node{} {}{}", host + 1, resource == Resource::nic ? "nic" : "gpu", gpu);
    if (random_() % 4 == 0) {
      fleet_.faults.push_back(broken(through(host, gpu, resource), Kind::corrupt));
      expected.insert(place + " corrupt");
      return;
    }
    const double share = shares.at(random_() % shares.size());
    fleet_.faults.insert(
        fleet_.faults.begin(),
        slow(through(host, gpu, resource), resource == Resource::compute ? std::min(share, 0.85) : share));
    expected.insert(place + " slow");
  }

  void plant_on_most_gpus_of_a_host() {
    const std::size_t host = free_place().first;
    for (int gpu = 1; gpu < gpus(); ++gpu) {
      taken_.emplace(host, gpu);
      fleet_.faults.push_back(slow(through(host, gpu, Resource::hbm), 0.8));
      expected.insert(fmt::format("node{} gpu{} slow", host + 1, gpu));
    }
    taken_.emplace(host, 0);
  }

  void plant_on_a_rail() {
    const int gpu = free_place().second;
    for (std::size_t host = 0; host < hosts(); ++host) taken_.emplace(host, gpu);
    fleet_.faults.push_back(slow(
        [gpu](const Task& task) { return task.test->resource == Resource::nic && task.test->gpus[0] == gpu; },
        0.5));
    expected.insert(fmt::format("rail rail{} slow", gpu));
  }

  // The first round of pairs has the first host meet the last.
  void plant_on_a_path() {
    fleet_.faults.push_back(slow(between(0, hosts() - 1), 0.6));
    expected.insert(fmt::format("node1-node{} slow", hosts()));
  }

  Places expected;

 private:
  std::size_t hosts() const { return fleet_.inventory.hosts.size(); }
  int gpus() const { return static_cast<int>(fleet_.inventory.hosts[0].gpus.size()); }

  std::pair<std::size_t, int> free_place() {
    while (true) {
      const std::pair<std::size_t, int> place{random_() % hosts(), random_() % static_cast<unsigned>(gpus())};
      if (taken_.insert(place).second) return place;
    }
  }

  Fleet& fleet_;
  std::mt19937 random_;
  std::set<std::pair<std::size_t, int>> taken_;
};

struct Tally {
  void try_fleet(Fleet fleet, unsigned seed, unsigned faults) {
    fleet.seed = seed;
    Saboteur saboteur{fleet};
    if (seed % 8 == 1) saboteur.plant_on_most_gpus_of_a_host();
    if (seed % 8 == 2) saboteur.plant_on_a_rail();
    if (seed % 8 == 3) saboteur.plant_on_a_path();
    while (saboteur.expected.size() < faults) saboteur.plant_on_a_part();
    const Judged judged{fleet};
    planted += saboteur.expected.size();
    for (const std::string& place : saboteur.expected) {
      named += judged.failures.count(place);
      if (!judged.failures.contains(place)) misses += fmt::format("seed {}: {}\n", seed, place);
    }
    for (const Finding& finding : judged.judgement.findings) {
      const Places found = findings_of(judged.run, {.findings = {finding}});
      // A finding on a path or a rail fails no part.
      if (found.empty() || !finding.host || finding.peer) continue;
      EXPECT_TRUE(saboteur.expected.contains(*found.begin()))
          << "seed " << seed << ": " << *found.begin() << ": " << finding.message;
    }
  }

  std::size_t planted = 0;
  std::size_t named = 0;
  std::string misses;
};

TEST(Campaign, NamesTheFaultsOfSmallFleetsAndFailsNoHealthyPart) {
  Tally tally;
  for (unsigned seed = 0; seed < 160; ++seed)
    tally.try_fleet({6 + static_cast<int>(seed % 3) * 2, 4, suites}, seed, 1 + seed % 6);
  EXPECT_GE(tally.planted, 500U);
  EXPECT_GE(tally.named * 100, tally.planted * 99) << tally.misses;
  RecordProperty("planted", static_cast<int>(tally.planted));
  RecordProperty("named", static_cast<int>(tally.named));
}

TEST(Campaign, NamesEveryFaultOfLargeFleets) {
  Tally tally;
  for (unsigned seed = 0; seed < 4; ++seed) tally.try_fleet({64, 8, suites}, seed, 6);
  tally.try_fleet({1024, 4, suites}, 3, 6);
  EXPECT_EQ(tally.misses, "");
}

TEST(Campaign, PassesHealthyFleets) {
  int warned = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    Fleet fleet = seed == 0  ? Fleet{1024, 4, suites}
                  : seed < 4 ? Fleet{64, 8, suites}
                             : Fleet{1 + static_cast<int>(seed % 8), 4, suites};
    fleet.seed = seed;
    const Judged judged{fleet};
    EXPECT_EQ(judged.judgement.verdict, Verdict::pass) << "seed " << seed << ": " << judged.text();
    warned += judged.warnings.empty() ? 0 : 1;
  }
  EXPECT_LE(warned, 10);
  RecordProperty("warned", warned);
}

TEST(Campaign, ATenthOfAllPathsSlowGivesAPageOfFindings) {
  for (const Profile profile : {Profile::quick, Profile::full}) {
    Fleet fleet{256, {.gpus = 2, .gpu_model = "H100"}, {.profile = profile, .suites = {"rails", "network"}}};
    fleet.faults = {slow(
        [](const Task& task) {
          const auto [first, second] = std::minmax(task.hosts[0], task.hosts[1]);
          return std::minstd_rand{static_cast<unsigned>(first * 256 + second) * 2654435761U}() % 10 == 0;
        },
        0.5)};
    const Judged judged{fleet};
    EXPECT_EQ(judged.judgement.verdict, Verdict::fail);
    EXPECT_EQ(judged.hosts, std::string(256, 'P'));
    EXPECT_LE(judged.judgement.findings.size(), 2U);
    std::ostringstream report;
    report::write_text(report, judged.run, judged.judgement);
    EXPECT_LE(std::ranges::count(report.str(), '\n'), 100) << report.str();
  }
}

}  // namespace
}  // namespace shakedown::fleets
