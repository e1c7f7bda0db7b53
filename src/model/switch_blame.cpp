#include "model/switch_blame.hpp"

#include <algorithm>

namespace shakedown {
namespace {

using Shape = Blame::Shape;
using Indexes = std::vector<std::size_t>;  // Of observations.

// The routes between two hosts that begin or end at one site.
struct Traffic {
  Indexes bad;
  std::size_t first_bad = SIZE_MAX;
  bool works = false;
  bool works_across = false;
  std::set<int> partners;  // The other sites.
};

void add_to(std::vector<Component>& components, const std::vector<Component>& more) {
  components.insert(components.end(), more.begin(), more.end());
  std::ranges::sort(components);
  components.erase(std::unique(components.begin(), components.end()), components.end());
}

class SwitchFinder {
 public:
  SwitchFinder(const std::vector<Observation>& observations, const Sites& sites)
      : observations_{observations}, sites_{sites}, is_explained_(observations.size(), false) {
    // The bad ones first, since only a later good one clears.
    for (const bool is_bad : {true, false}) {
      for (std::size_t index = 0; index < observations.size(); ++index) {
        if (observations[index].is_bad == is_bad) note(index);
      }
    }
  }

  std::vector<Blame> find(const std::set<int>& sound) {
    for (const auto& [site, traffic] : traffic_) {
      if (!sound.contains(site)) blame_leaf(site, traffic);
    }
    for (const auto& [site, traffic] : traffic_) blame_uplinks(site, traffic);
    blame_what_joins_leaves();
    return std::move(blames_);
  }

 private:
  std::pair<int, int> sites_of(std::size_t index) const {
    const std::vector<Component>& route = observations_[index].route;
    return {sites_.site_of(route.front()), sites_.site_of(route.back())};
  }

  void note(std::size_t index) {
    const Observation& observation = observations_[index];
    const std::vector<Component>& route = observation.route;
    if (route.size() != 2 || route[0].host == route[1].host || observation.is_over_nvlink) return;
    const auto [first, second] = sites_of(index);
    if (first == Sites::unknown || second == Sites::unknown) return;
    if (first == second && observation.is_bad) bad_under_leaf_.insert(route.begin(), route.end());
    if (first == second && !observation.is_bad) good_under_leaf_.insert(route.begin(), route.end());
    for (const int site : std::set{first, second}) {
      Traffic& traffic = traffic_[site];
      if (first != second) traffic.partners.insert(first + second - site);
      if (observation.is_bad) {
        traffic.bad.push_back(index);
        traffic.first_bad = std::min(traffic.first_bad, observation.time);
      } else if (traffic.bad.empty() || observation.time >= traffic.first_bad) {
        anything_works_ = traffic.works = true;
        traffic.works_across |= first != second;
      }
    }
  }

  Indexes open_of(Indexes indexes) const {
    std::erase_if(indexes, [&](std::size_t index) { return is_explained_[index]; });
    return indexes;
  }

  // The routes to other leaves, less those of a NIC that is no better under its own.
  Indexes open_across(const Traffic& traffic) const {
    Indexes open = open_of(traffic.bad);
    std::erase_if(open, [&](std::size_t index) {
      return sites_of(index).first == sites_of(index).second ||
             std::ranges::any_of(observations_[index].route, [&](const Component& end) {
               return bad_under_leaf_.contains(end) && !good_under_leaf_.contains(end);
             });
    });
    return open;
  }

  // Whether no one NIC or host would account for them all.
  bool have_no_common_end(const Indexes& indexes) const {
    return !indexes.empty() &&
           std::ranges::none_of(observations_[indexes.front()].route, [&](const Component& end) {
             return std::ranges::all_of(indexes, [&](std::size_t index) {
               return std::ranges::count(observations_[index].route, end) > 0;
             });
           });
  }

  void add(Shape shape, const std::set<int>& at, std::vector<Component> switches, Indexes indexes) {
    Blame blame{.shape = shape, .observations = std::move(indexes), .switches = std::move(switches)};
    for (const int site : at)
      blame.components.insert(blame.components.end(), sites_[site].ends.begin(), sites_[site].ends.end());
    std::ranges::sort(blame.components);
    if (shape == Shape::leaf) blame.uncleared = blame.components;
    for (const std::size_t index : blame.observations) is_explained_[index] = true;
    blames_.push_back(std::move(blame));
  }

  // Nothing through it works, while the leaves that it meets do. If they do not, the fault is a whole rail's.
  void blame_leaf(int site, const Traffic& traffic) {
    const auto works = [&](int other) { return traffic_.at(other).works; };
    const Indexes open = open_of(traffic.bad);
    if (traffic.works || !anything_works_ || !have_no_common_end(open)) return;
    if (traffic.partners.empty() || std::ranges::any_of(traffic.partners, works))
      add(Shape::leaf, {site}, sites_.leaves_at(site), open);
  }

  // It reaches no other leaf well, while two of those reach each other, or a third.
  void blame_uplinks(int site, const Traffic& traffic) {
    const auto works_across = [&](int other) { return traffic_.at(other).works_across; };
    if (traffic.works_across || std::ranges::count_if(traffic.partners, works_across) < 2) return;
    if (Indexes open = open_across(traffic); have_no_common_end(open))
      add(Shape::uplinks, {site}, sites_.leaves_at(site), std::move(open));
  }

  // Leaves that work inside and reach none of each other. Of two, either may be at fault; more have only
  // their spines in common.
  void blame_what_joins_leaves() {
    std::map<int, std::set<std::size_t>> by_pod;
    for (const auto& [site, traffic] : traffic_) {
      for (const std::size_t index : open_across(traffic)) {
        const auto is_cut_off = [&](int end) { return !traffic_.at(end).works_across && good_at(end); };
        if (is_cut_off(sites_of(index).first) && is_cut_off(sites_of(index).second))
          by_pod[sites_[sites_of(index).first].pod].insert(index);
      }
    }
    for (const auto& [pod, indexes] : by_pod) {
      const Indexes open{indexes.begin(), indexes.end()};
      if (!have_no_common_end(open)) continue;
      std::set<int> at;
      for (const std::size_t index : open) at.insert({sites_of(index).first, sites_of(index).second});
      std::vector<Component> switches;
      for (const int site : at)
        add_to(switches, at.size() > 2 ? sites_.spines_above(site) : sites_.leaves_at(site));
      if (!switches.empty()) add(Shape::uplinks, at, std::move(switches), open);
    }
  }

  bool good_at(int site) const {
    return std::ranges::any_of(sites_[site].ends,
                               [&](const Component& end) { return good_under_leaf_.contains(end); });
  }

  const std::vector<Observation>& observations_;
  const Sites& sites_;
  std::vector<bool> is_explained_;
  std::map<int, Traffic> traffic_;
  std::set<Component> good_under_leaf_;
  std::set<Component> bad_under_leaf_;
  bool anything_works_ = false;
  std::vector<Blame> blames_;
};

}  // namespace

std::vector<Blame> localize(const std::vector<Observation>& observations, Trouble trouble, const Sites& sites,
                            const std::set<int>& sound) {
  std::vector<Blame> blames =
      sites.empty() ? std::vector<Blame>{} : SwitchFinder{observations, sites}.find(sound);
  if (blames.empty()) return localize(observations, trouble);
  std::vector<bool> is_explained(observations.size(), false);
  for (const Blame& blame : blames) {
    for (const std::size_t index : blame.observations) is_explained[index] = true;
  }
  std::vector<Observation> rest;
  Indexes origins;
  for (std::size_t index = 0; index < observations.size(); ++index) {
    if (is_explained[index]) continue;
    rest.push_back(observations[index]);
    origins.push_back(index);
  }
  for (Blame& blame : localize(rest, trouble)) {
    for (std::size_t& index : blame.observations) index = origins[index];
    blames.push_back(std::move(blame));
  }
  return blames;
}

}  // namespace shakedown
