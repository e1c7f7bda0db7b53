// In a rail-optimised fabric a leaf carries the same adapter of each of its hosts. Only hosts of one build
// are compared, since the same slot is HCA-5 on one image and mlx5_4 on another.

#include <fmt/core.h>

#include "core/text.hpp"
#include "judge/cabling/wiring.hpp"
#include "judge/cases.hpp"

namespace shakedown::judge {
namespace {

constexpr std::size_t outnumbered =
    3;  // A position is a stray on a leaf that has three times as many of another.

class RailChecker {
 public:
  RailChecker(const Wiring& wiring, const std::vector<const WiredHost*>& hosts)
      : wiring_{wiring}, hosts_{hosts} {
    for (const WiredHost* host : hosts) {
      for (const auto& [position, cable] : host->cables) {
        Leaf& leaf = leaves_[wiring.leaf_of(cable)];
        leaf.hosts.insert(host);
        if (++leaf.counts[position] > leaf.most) leaf.most = leaf.counts[position], leaf.rail = position;
      }
    }
    for (auto& [index, leaf] : leaves_) {
      const auto rails = std::ranges::count_if(
          leaf.counts, [most = leaf.most](const auto& entry) { return outnumbered * entry.second > most; });
      leaf.is_a_rail = 2 * rails <= std::ssize(hosts.front()->cables);
    }
  }

  void survey(CablingSurvey& survey) const {
    const auto is_on_its_rail = [&](const auto& entry) {
      return leaf_at(entry.second).is_a_rail && !is_stray(entry.first, entry.second);
    };
    const auto orderly = std::ranges::count_if(
        hosts_, [&](const WiredHost* host) { return std::ranges::all_of(host->cables, is_on_its_rail); });
    const bool has_rails = 3 * orderly > 2 * std::ssize(hosts_);
    for (const WiredHost* host : hosts_) {
      bool is_compared = true;
      for (const auto& [position, cable] : host->cables) {
        if (!has_rails || !leaf_at(cable).is_a_rail || leaf_at(cable).most < outnumbered) {
          is_compared = false;
          continue;
        }
        ++survey.count;
        if (is_stray(position, cable)) survey.faults.push_back(fault_of(*host, position));
      }
      if (!is_compared && has_rails) survey.without_peers.push_back(host->name);
    }
  }

 private:
  struct Leaf {
    std::map<std::string, std::size_t> counts;
    std::set<const WiredHost*> hosts;
    std::size_t most = 0;
    std::string rail;  // The position that it has most of.
    bool is_a_rail = false;
  };

  const Leaf& leaf_at(std::size_t cable) const { return leaves_.at(wiring_.leaf_of(cable)); }

  bool is_stray(const std::string& position, std::size_t cable) const {
    return outnumbered * leaf_at(cable).counts.at(position) <= leaf_at(cable).most;
  }

  // Where the hosts that share its leaves have this position.
  std::optional<std::size_t> proper_leaf(const WiredHost& host, const std::string& position) const {
    Majority<std::size_t> votes;
    for (const auto& [any, cable] : host.cables) {
      for (const WiredHost* mate : leaf_at(cable).hosts) {
        const std::size_t theirs = mate->cables.at(position);
        if (!is_stray(position, theirs)) votes.add(wiring_.leaf_of(theirs));
      }
    }
    return votes.winner();
  }

  CablingFault fault_of(const WiredHost& host, const std::string& position) const {
    const std::size_t cable = host.cables.at(position);
    CablingFault fault{
        .kind = Kind::link_state,
        .component = named_component(wiring_.fabric, cable_component(cable)),
        .message = fmt::format("{} of {} is on the wrong rail: that leaf carries {} of {}", position,
                               host.name, leaf_at(cable).rail, count_of(leaf_at(cable).most, "similar host")),
        .fix = "move the cable to the leaf of its rail",
        .hosts = wiring_.users_of(cable),
        .is_at_hosts = true};
    const auto proper = proper_leaf(host, position);
    if (!proper) return fault;
    fault.message += fmt::format(", and their {} goes to {}", position, wiring_.name_of(*proper));
    fault.fix = "move the cable to " + wiring_.name_of(*proper);
    for (const auto& [other_position, other] : host.cables) {
      if (wiring_.leaf_of(other) == proper && other_position == leaf_at(cable).rail)
        fault.fix = "swap it, at the host, with the cable from " + cable_name(wiring_.fabric, other);
    }
    return fault;
  }

  const Wiring& wiring_;
  const std::vector<const WiredHost*>& hosts_;
  std::map<std::size_t, Leaf> leaves_;
};

}  // namespace

CablingSurvey survey_rails(const Wiring& wiring) {
  CablingSurvey survey{"rail of each cable", "its peers on the same leaf"};
  std::map<std::size_t, std::vector<const WiredHost*>> by_build;
  for (const WiredHost& host : wiring.hosts) {
    if (host.cables.size() > 1) by_build[host.build].push_back(&host);
  }
  for (const auto& [build, hosts] : by_build) RailChecker{wiring, hosts}.survey(survey);
  return survey;
}

}  // namespace shakedown::judge
