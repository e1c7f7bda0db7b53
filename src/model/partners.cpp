#include "model/partners.hpp"

#include <set>

#include "model/sites.hpp"

namespace shakedown {
namespace {

using Unit = std::vector<std::size_t>;

// Two other leaves are enough to blame a leaf; the third is spare for a second fault.
constexpr std::size_t leaves_to_meet = 3;

class Matchmaker {
 public:
  Matchmaker(std::vector<Unit> units, std::size_t hosts, std::size_t partners)
      : units_{std::move(units)}, met_(hosts), partners_{std::min(partners, hosts - 1)} {}

  std::vector<Pairs> plan() {
    pair_under_leaves();
    const std::size_t for_leaves = partners_ >= leaves_to_meet ? leaves_to_meet : 0;
    // Two hosts that share a leaf take turns, and one leaf of an odd number sits out.
    const std::size_t most = 2 * partners_ + 1;
    for (std::size_t round = 0; round < most; ++round) pair_across(round, round < for_leaves);
    return std::move(rounds_);
  }

 private:
  void meet(Pairs& round, std::size_t first, std::size_t second) {
    round.emplace_back(std::minmax(first, second));
    met_[first].insert(second);
    met_[second].insert(first);
  }

  void pair_under_leaves() {
    for (const Unit& unit : units_) {
      const std::vector<Pairs> own = pair_rounds(unit.size(), partners_);
      rounds_.resize(std::max(rounds_.size(), own.size()));
      for (std::size_t round = 0; round < own.size(); ++round) {
        for (const auto& [first, second] : own[round]) meet(rounds_[round], unit[first], unit[second]);
      }
    }
  }

  bool lacks_partners(const Unit& unit) const {
    return std::ranges::any_of(unit, [&](std::size_t host) { return met_[host].size() < partners_; });
  }

  // Joins the two hosts with the fewest partners that have not met. False if all have.
  bool join(Pairs& round, Unit first, Unit second) {
    for (Unit* unit : {&first, &second})
      std::ranges::stable_sort(*unit, {}, [&](std::size_t host) { return met_[host].size(); });
    for (const std::size_t one : first) {
      const auto other =
          std::ranges::find_if(second, [&](std::size_t host) { return !met_[one].contains(host); });
      if (other == second.end()) continue;
      meet(round, one, *other);
      return true;
    }
    return false;
  }

  void pair_across(std::size_t number, bool is_for_all) {
    Pairs round;
    std::vector<bool> is_busy(units_.size(), false);
    const auto try_pair = [&](std::size_t first, std::size_t second) {
      if (first == second || is_busy[first] || is_busy[second] || !join(round, units_[first], units_[second]))
        return;
      is_busy[first] = is_busy[second] = true;
    };
    if (is_for_all) {
      const std::vector<Pairs> of_units = pair_rounds(units_.size(), leaves_to_meet);
      for (const auto& [first, second] : of_units[number % of_units.size()]) try_pair(first, second);
    }
    for (std::size_t unit = 0; unit < units_.size() && !is_for_all; ++unit) {
      if (!lacks_partners(units_[unit])) continue;
      for (std::size_t step = 0; step < units_.size() && !is_busy[unit]; ++step)
        try_pair(unit, (unit + 1 + step) % units_.size());
    }
    if (!round.empty()) rounds_.push_back(std::move(round));
  }

  std::vector<Unit> units_;
  std::vector<std::set<std::size_t>> met_;
  std::size_t partners_;
  std::vector<Pairs> rounds_;
};

}  // namespace

std::vector<Pairs> partner_rounds(const Inventory& inventory, const std::vector<std::size_t>& hosts,
                                  std::size_t partners) {
  const Sites sites{inventory};
  std::map<int, Unit> by_site;  // The hosts that the fabric lacks make one more.
  for (std::size_t at = 0; at < hosts.size(); ++at)
    by_site[sites.site_of(whole_host(hosts[at]))].push_back(at);
  if (by_site.size() < 2) return pair_rounds(hosts.size(), partners);
  std::vector<Unit> units;
  units.reserve(by_site.size());
  for (auto& [site, unit] : by_site) units.push_back(std::move(unit));
  return Matchmaker{std::move(units), hosts.size(), partners}.plan();
}

}  // namespace shakedown
