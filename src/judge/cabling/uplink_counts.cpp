// Each switch should have as many uplinks as the others of its kind under the same switches.

#include <fmt/core.h>

#include <tuple>

#include "core/text.hpp"
#include "judge/cabling/wiring.hpp"
#include "judge/cases.hpp"
#include "model/disjoint_sets.hpp"

namespace shakedown::judge {
namespace {

using Switches = std::vector<std::size_t>;
using Pattern = std::map<std::size_t, std::size_t>;  // How many cables lead to each switch above.

std::string ports_text(const std::set<int>& ports) {
  return fmt::format("port{} {}", ports.size() > 1 ? "s" : "", format_ranges({ports.begin(), ports.end()}));
}

class UplinkCounter {
 public:
  explicit UplinkCounter(const Wiring& wiring)
      : wiring_{wiring},
        fabric_{wiring.fabric},
        patterns_(fabric_.switches.size()),
        used_ports_(patterns_.size()) {
    for (std::size_t at = 0; at < patterns_.size(); ++at) {
      for (const std::size_t cable : wiring.map.uplinks(at)) ++patterns_[at][fabric_.cables[cable].to];
    }
    for (const Cable& cable : fabric_.cables) {
      used_ports_[cable.to].insert(cable.to_port);
      if (!cable.from_adapter) used_ports_[cable.from].insert(cable.from_port);
    }
  }

  CablingSurvey survey() {
    for (auto& [key, group] : like_switches()) {
      while (!group.empty()) group = compare(group);
    }
    find_leaves_cut_off();
    find_spines_cut_off();
    return std::move(survey_);
  }

 private:
  std::size_t uplinks(std::size_t at) const { return wiring_.map.uplinks(at).size(); }
  std::size_t load(std::size_t at) const {
    return wiring_.map.adapter_cables(at).size() + wiring_.map.downlinks(at).size();
  }

  // How many adapters most hosts on a leaf have, which tells storage from GPU hosts. 0 if unknown.
  std::size_t host_size(std::size_t at) const {
    Majority<std::size_t> sizes;
    for (const std::size_t cable : wiring_.map.adapter_cables(at)) {
      if (const WiredHost* host = wiring_.owner_of(cable)) sizes.add(host->cables.size());
    }
    return fabric_.switches[at].level == 0 ? sizes.winner().value_or(0) : 0;
  }

  std::map<std::tuple<std::size_t, int, std::size_t>, Switches> like_switches() const {
    // Each switch stands in twice, as below and as above, so that a pod is not joined to the next by its
    // cores.
    const std::size_t count = patterns_.size();
    DisjointSets pods{2 * count};
    std::size_t largest = 0;
    for (std::size_t at = 0; at < count; ++at) {
      for (const auto& [above, cables] : patterns_[at]) pods.join(at, count + above);
      largest = std::max(largest, host_size(at));
    }
    std::map<std::tuple<std::size_t, int, std::size_t>, Switches> groups;
    for (std::size_t at = 0; at < count; ++at) {
      const std::size_t size = host_size(at);
      if (uplinks(at) > 0)
        groups[{pods.find(at), fabric_.switches[at].ports, 2 * size > largest ? 0 : size}].push_back(at);
    }
    return groups;
  }

  // Returns those that have far fewer uplinks for far fewer hosts. That is by design, so they form a group of
  // their own.
  Switches compare(const Switches& group) {
    std::map<std::size_t, std::size_t> totals;
    for (const std::size_t at : group) ++totals[uplinks(at)];
    const std::size_t usual = usual_of(totals);
    std::map<Pattern, Switches> models;
    std::size_t usual_load = 0;
    for (const std::size_t at : group) {
      if (uplinks(at) != usual) continue;
      models[patterns_[at]].push_back(at);
      usual_load = std::max(usual_load, load(at));
    }
    Switches smaller;
    Switches compared;
    for (const std::size_t at : group) {
      const bool is_smaller = 3 * uplinks(at) <= 2 * usual && uplinks(at) * usual_load >= load(at) * usual;
      (is_smaller ? smaller : compared).push_back(at);
    }
    if (compared.size() == 1) {
      survey_.without_peers.push_back(wiring_.name_of(compared.front()));
      return smaller;
    }
    survey_.count += compared.size();
    for (const std::size_t at : compared) {
      if (uplinks(at) < usual) report_shortage(at, usual, models);
      if (uplinks(at) == usual && models.at(patterns_[at]).size() == 1)
        look_for_imbalance(at, models, compared.size());
    }
    return smaller;
  }

  void report_shortage(std::size_t at, std::size_t usual, const std::map<Pattern, Switches>& models) {
    const Pattern& own = patterns_[at];
    std::vector<const Switches*> fitting;
    for (const auto& [pattern, switches] : models) {
      const auto fits = [&model = pattern](const auto& entry) {
        return model.contains(entry.first) && model.at(entry.first) >= entry.second;
      };
      if (std::ranges::all_of(own, fits)) fitting.push_back(&switches);
    }
    std::string message =
        fmt::format("it has {}, and its peers have {}", count_of(uplinks(at), "uplink"), usual);
    // A design that spreads its uplinks unevenly does not show which are missing.
    if (fitting.size() == 1) message += ". Missing: " + missing_cables(at, fitting.front()->front());
    // Faults seldom take the same number of cables from every spine.
    const bool is_even = fitting.size() == 1 && own.size() >= 3 && 3 * uplinks(at) <= 2 * usual &&
                         own.size() == patterns_[fitting.front()->front()].size() &&
                         uplinks(at) == own.size() * own.begin()->second;
    add(at, is_even ? Severity::warn : Severity::fail, std::move(message),
        is_even ? "check against the cabling plan whether it is meant to have fewer"
                : "reseat or replace the missing cables, and check that iblinkinfo shows their ports up");
  }

  void look_for_imbalance(std::size_t at, const std::map<Pattern, Switches>& models, std::size_t group_size) {
    for (const auto& [pattern, switches] : models) {
      if (group_size < 4 || 3 * switches.size() <= 2 * group_size) continue;
      add(at, Severity::warn,
          "it has all its uplinks, but some go to the wrong switch. Missing: " +
              missing_cables(at, switches.front()),
          "move its spare cables to those ports");
    }
  }

  // A dump leaves out ports that are down. Racks are cabled alike, so the model's ports are the likely ones
  // at this end, and those that this switch uses on other spines at the far end.
  std::string missing_cables(std::size_t at, std::size_t model) const {
    std::set<int> far_ports;
    for (const std::size_t cable : wiring_.map.uplinks(at)) far_ports.insert(fabric_.cables[cable].to_port);
    std::map<std::size_t, std::set<int>> near_ports;
    for (const std::size_t cable : wiring_.map.uplinks(model))
      near_ports[fabric_.cables[cable].to].insert(fabric_.cables[cable].from_port);
    std::vector<std::string> items;
    for (const auto& [above, wanted] : patterns_[model]) {
      const std::size_t present = patterns_[at].contains(above) ? patterns_[at].at(above) : 0;
      if (present >= wanted) continue;
      const auto likely = [&, lacking = wanted - present](std::set<int> ports, std::size_t on) {
        std::erase_if(ports, [&](int port) { return used_ports_[on].contains(port); });
        return ports.size() == lacking ? ports_text(ports) : "";
      };
      const std::string near = likely(near_ports[above], at);
      const std::string far = likely(far_ports, above);
      std::vector<std::string> ends;
      if (!near.empty()) ends.push_back(near + " here");
      if (!far.empty()) ends.push_back(far + " there");
      items.push_back(fmt::format("{} to {}{}", wanted - present, wiring_.name_of(above),
                                  ends.empty() ? "" : " (likely " + join(ends, " and ") + ")"));
    }
    std::ranges::sort(items);
    return join_some(items, 16);
  }

  // Such a leaf shows only in a dump of its own. A lone switch for storage carries adapters that no other
  // does.
  void find_leaves_cut_off() {
    const auto role_on = [&](std::size_t cable) {
      const WiredHost* host = wiring_.owner_of(cable);
      return host == nullptr ? ""
                             : fmt::format("{} {} {}", host->build, host->family, wiring_.position_of(cable));
    };
    std::set<std::string> linked;
    std::vector<std::size_t> alone;
    for (std::size_t at = 0; at < patterns_.size(); ++at) {
      const FabricMap::Indexes& cables = wiring_.map.adapter_cables(at);
      if (!cables.empty() && cables.size() == used_ports_[at].size()) alone.push_back(at);
      if (!cables.empty() && uplinks(at) > 0) linked.insert(role_on(cables.front()));
    }
    linked.erase("");
    for (const std::size_t at : alone) {
      const auto is_linked_elsewhere = [&](std::size_t cable) { return linked.contains(role_on(cable)); };
      if (std::ranges::none_of(wiring_.map.adapter_cables(at), is_linked_elsewhere)) continue;
      ++survey_.count;
      add(at, Severity::fail, "it has no uplink, and the leaves of similar hosts have",
          "check its cables to the spines");
    }
  }

  // A spine with no way up is in no group above, though the other spines of its leaves are.
  void find_spines_cut_off() {
    for (std::size_t at = 0; at < patterns_.size(); ++at) {
      if (uplinks(at) > 0 || wiring_.map.downlinks(at).size() < 2) continue;
      const Pattern& siblings = patterns_[fabric_.cables[wiring_.map.downlinks(at).front()].from];
      const auto linked =
          std::ranges::count_if(siblings, [&](const auto& entry) { return uplinks(entry.first) > 0; });
      if (linked < 2 || 3 * linked <= 2 * std::ssize(siblings)) continue;
      ++survey_.count;
      add(at, Severity::fail, fmt::format("it has no uplink, and {} others of its pod have", linked),
          "check its cables to the tier above, and that the switches there are on");
    }
  }

  void add(std::size_t at, Severity severity, std::string message, std::string fix) {
    survey_.faults.push_back({severity, Kind::missing,
                              named_component(fabric_, switch_component(fabric_, at)), std::move(message),
                              std::move(fix), wiring_.map.hosts_under(at)});
  }

  const Wiring& wiring_;
  const Fabric& fabric_;
  std::vector<Pattern> patterns_;
  std::vector<std::set<int>> used_ports_;
  CablingSurvey survey_{"uplinks of each switch", "its peers in the dump"};
};

}  // namespace

CablingSurvey survey_uplinks(const Wiring& wiring) { return UplinkCounter{wiring}.survey(); }

}  // namespace shakedown::judge
