// What is down is absent from a dump. It shows as hosts with some of the adapters that like hosts have: one
// host among its neighbours for a cable, and a whole unit for a leaf.

#include <fmt/core.h>

#include "core/text.hpp"
#include "judge/cabling/wiring.hpp"
#include "judge/cases.hpp"

namespace shakedown::judge {
namespace {

// Hosts of one build on the same leaves.
struct Unit {
  std::vector<const WiredHost*> hosts;
  std::map<std::string, std::size_t> leaves;  // By position.

  const WiredHost& first() const { return *hosts.front(); }
};

// Runs of digits, and the text between them.
std::vector<std::string> pieces_of(const std::string& name) {
  std::vector<std::string> pieces;
  const auto is_digit = [&](std::size_t at) { return name[at] >= '0' && name[at] <= '9'; };
  for (std::size_t at = 0; at < name.size(); ++at) {
    if (at == 0 || is_digit(at) != is_digit(at - 1)) pieces.emplace_back();
    pieces.back() += name[at];
  }
  return pieces;
}

// What is to `own` as `wanted` is to `model`: leaf2_3 for leaf2_0, leaf1_3 and leaf1_0. Empty unless the
// names give the rail and the unit in separate places.
std::string name_by_analogy(const std::string& own, const std::string& wanted, const std::string& model) {
  std::vector<std::string> name = pieces_of(own);
  const std::vector<std::string> to = pieces_of(wanted);
  const std::vector<std::string> from = pieces_of(model);
  if (name.size() != from.size() || to.size() != from.size()) return "";
  for (std::size_t at = 0; at < name.size(); ++at) {
    if (to[at] == from[at]) continue;
    if (name[at] != from[at]) return "";
    name[at] = to[at];
  }
  return join(name, "");
}

class GapFinder {
 public:
  GapFinder(const Wiring& wiring, const Run& run)
      : wiring_{wiring}, run_{run}, units_on_(wiring.fabric.switches.size()), unnamed_(units_on_.size()) {
    std::map<std::map<std::string, std::size_t>, std::size_t> numbers;
    for (const WiredHost& host : wiring.hosts) {
      std::map<std::string, std::size_t> leaves;
      for (const auto& [position, cable] : host.cables) leaves[position] = wiring.leaf_of(cable);
      const std::size_t number = numbers.try_emplace(leaves, units_.size()).first->second;
      if (number == units_.size()) units_.push_back({.leaves = std::move(leaves)});
      units_[number].hosts.push_back(&host);
    }
    for (const Unit& unit : units_) {
      if (unit.hosts.size() > 1) units_of_build_[unit.first().build].push_back(&unit);
      for (const auto& [position, leaf] : unit.leaves) units_on_[leaf].insert(&unit);
    }
    for (std::size_t leaf = 0; leaf < unnamed_.size(); ++leaf) {
      switch_names_.insert(wiring.name_of(leaf));
      for (const std::size_t cable : wiring.map.adapter_cables(leaf))
        unnamed_[leaf] += wiring.owner_of(cable) == nullptr ? 1 : 0;
      if (units_on_[leaf].empty()) most_on_unknown_leaf_ = std::max(most_on_unknown_leaf_, unnamed_[leaf]);
    }
  }

  CablingSurvey survey() {
    for (const Unit& unit : units_) {
      if (unit.hosts.size() > 1) survey_.count += unit.hosts.size();
      if (const Unit* neighbour = fuller_neighbour(unit)) {
        report_cables(unit, *neighbour);
      } else if (const Unit* model = fuller_unit_elsewhere(unit)) {
        report_leaves(unit, *model);
      }
    }
    return std::move(survey_);
  }

 private:
  // Whether `unit` could be `full` with up to half of its adapters down.
  bool lacks_some_of(const Unit& unit, const Unit& full) const {
    return unit.leaves.size() < full.leaves.size() && 2 * unit.leaves.size() >= full.leaves.size() &&
           std::ranges::includes(wiring_.builds[full.first().build], wiring_.builds[unit.first().build]);
  }

  // 2 if the hosts are named like the full ones and lack little; 0 if neither, as with storage nodes.
  static int likeness(const WiredHost& host, const Unit& full) {
    const bool is_named_alike = std::ranges::count(full.hosts, host.family, &WiredHost::family) > 0;
    return (is_named_alike ? 1 : 0) + (3 * host.cables.size() >= 2 * full.leaves.size() ? 1 : 0);
  }

  const Unit* fuller_neighbour(const Unit& unit) const {
    const Unit* best = nullptr;
    for (const Unit* other : units_on_[unit.leaves.begin()->second]) {
      if (lacks_some_of(unit, *other) && (best == nullptr || other->hosts.size() > best->hosts.size()))
        best = other;
    }
    return best;
  }

  const Unit* fuller_unit_elsewhere(const Unit& unit) const {
    if (unit.hosts.size() < 2) return nullptr;
    const std::size_t own = units_of_build_.at(unit.first().build).size();
    const Unit* best = nullptr;
    for (const auto& [build, units] : units_of_build_) {
      if (units.size() < own || !lacks_some_of(unit, *units.front())) continue;
      for (const Unit* other : units) {
        if (best == nullptr || likeness(unit.first(), *other) > likeness(unit.first(), *best)) best = other;
      }
    }
    return best;
  }

  std::vector<std::size_t> in_run(const std::vector<const WiredHost*>& hosts) const {
    std::set<std::size_t> found;
    for (const WiredHost* host : hosts) {
      for (const auto& [position, cable] : host->cables) {
        for (const std::size_t user : wiring_.users_of(cable)) found.insert(user);
      }
    }
    return {found.begin(), found.end()};
  }

  void report_cables(const Unit& unit, const Unit& full) {
    // A few hosts with an extra adapter set no standard.
    if (full.hosts.size() < 2 || 3 * full.hosts.size() < unit.hosts.size()) return;
    std::size_t unnamed_beside = SIZE_MAX;
    for (const auto& [position, leaf] : unit.leaves)
      unnamed_beside = std::min(unnamed_beside, unnamed_[leaf]);
    for (const WiredHost* host : unit.hosts) {
      const int like = likeness(*host, full);
      // A run reads its own hosts' ports, and later than the dump did.
      if (like == 0 || (run_.info.source != Source::imported && !in_run({host}).empty())) continue;
      for (const auto& [position, leaf] : full.leaves) {
        // The adapter may be there, with its factory description.
        if (unit.leaves.contains(position) || unnamed_[leaf] > unnamed_beside) continue;
        survey_.faults.push_back(
            {like == 2 ? Severity::fail : Severity::warn, Kind::missing,
             FabricComponent{ComponentKind::cable,
                             fmt::format("{} {} to {}", host->name, position, wiring_.name_of(leaf))},
             fmt::format("{} has no link on {}, which {} beside it have", host->name, position,
                         count_of(full.hosts.size(), "host")),
             "check the port with ibstat on that host, and reseat or replace its cable", in_run({host}),
             true});
      }
    }
  }

  // Empty if the names do not tell.
  std::string likely_name(const Unit& unit, const Unit& model, const std::string& position) const {
    Majority<std::string> names;
    const auto& [known, leaf] = *unit.leaves.begin();
    for (const Unit* other : units_of_build_.at(model.first().build)) {
      const std::string name =
          name_by_analogy(wiring_.name_of(leaf), wiring_.name_of(other->leaves.at(position)),
                          wiring_.name_of(other->leaves.at(known)));
      if (!name.empty() && !switch_names_.contains(name)) names.add(name);
    }
    return names.winner().value_or("");
  }

  void report_leaves(const Unit& unit, const Unit& model) {
    const int like = likeness(unit.first(), model);
    std::set<std::size_t> seen;
    for (const auto& [position, leaf] : unit.leaves) seen.insert(model.leaves.at(position));
    std::vector<std::string> names;
    names.reserve(unit.hosts.size());
    for (const WiredHost* host : unit.hosts) names.push_back(host->name);
    std::ranges::sort(names);
    for (const auto& [position, leaf] : model.leaves) {
      if (like == 0 || !seen.insert(leaf).second) continue;
      const std::string name = likely_name(unit, model, position);
      const std::string& beside = wiring_.name_of(unit.leaves.begin()->second);
      const bool is_sure = !name.empty() || (like == 2 && most_on_unknown_leaf_ < unit.hosts.size());
      survey_.faults.push_back(
          {is_sure ? Severity::fail : Severity::warn, Kind::missing,
           FabricComponent{ComponentKind::leaf,
                           name.empty() ? fmt::format("for {} beside {}", position, beside) : name},
           fmt::format("this leaf is absent{}: the {} on {} have no link on {}, where other units have a "
                       "leaf. They are {}",
                       name.empty() ? "" : " (its name is inferred)", count_of(names.size(), "named host"),
                       beside, position, join_some(names, 3)),
           "check that the switch is there and on, and that its uplinks are cabled", in_run(unit.hosts),
           true});
    }
  }

  const Wiring& wiring_;
  const Run& run_;
  std::vector<Unit> units_;
  std::map<std::size_t, std::vector<const Unit*>> units_of_build_;  // Those of several hosts.
  std::vector<std::set<const Unit*>> units_on_;                     // By switch.
  std::vector<std::size_t> unnamed_;                                // Adapters, by switch.
  std::size_t most_on_unknown_leaf_ = 0;                            // One whose adapters name no host.
  std::set<std::string> switch_names_;
  CablingSurvey survey_{"leaves and cables of each host", "its peers in the dump"};
};

}  // namespace

CablingSurvey survey_missing_cables(const Wiring& wiring, const Run& run) {
  return GapFinder{wiring, run}.survey();
}

}  // namespace shakedown::judge
