#include "model/localize.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>

#include "model/groups.hpp"

namespace shakedown {
namespace {

using Components = std::vector<Component>;
using Shape = Blame::Shape;

// With two hosts, a bad rail looks the same as one bad NIC.
constexpr std::size_t fewest_hosts_on_a_rail = 3;
constexpr std::size_t fewest_paths_between_groups = 4;
// A host that is fast with some partners is blamed only for more slow ones than a quick run gives it.
constexpr std::size_t fewest_slow_partners = 6;

// All the observations of one set of components. One bad observation makes it bad.
struct KnownRoute {
  Components components;
  std::vector<std::size_t> bad;
  std::size_t last_good = 0;
  bool is_explained = false;

  bool is_open() const { return !bad.empty() && !is_explained; }
  bool is_in_one_host() const {
    return std::ranges::all_of(components,
                               [&](const Component& one) { return one.host == components[0].host; });
  }
  // A GPU and a NUMA node have no path between them that could be blamed instead.
  bool joins_equals() const { return components.size() == 2 && components[0].kind == components[1].kind; }
};

struct Record {
  std::vector<KnownRoute*> bad_routes;
  std::size_t first_bad = SIZE_MAX;
  std::size_t good_routes = 0;
};

class Localizer {
 public:
  Localizer(const std::vector<Observation>& observations, Trouble trouble) : trouble_{trouble} {
    for (std::size_t index = 0; index < observations.size(); ++index) {
      const Observation& observation = observations[index];
      Components sorted = observation.route;
      std::ranges::sort(sorted);
      KnownRoute& route = routes_[std::move(sorted)];
      if (route.bad.empty()) route.components = observation.route;
      if (!observation.is_bad) {
        route.last_good = std::max(route.last_good, observation.time);
        continue;
      }
      for (const Component& component : observation.route) {
        Record& record = records_[component];
        if (route.bad.empty()) record.bad_routes.push_back(&route);
        record.first_bad = std::min(record.first_bad, observation.time);
      }
      route.bad.push_back(index);
    }
    for (const auto& [components, route] : routes_) {
      for (const Component& component : components) {
        const auto record = records_.find(component);
        if (route.bad.empty() && record != records_.end() && route.last_good >= record->second.first_bad)
          ++record->second.good_routes;
      }
    }
  }

  std::vector<Blame> finish() {
    blame_sole_suspects();
    blame_leading_parts();
    blame_rails();
    gather_undecided();
    blame_groups();
    blame_common_ends();
    blame_paths();
    return std::move(blames_);
  }

 private:
  bool is_cleared(const Component& component) const { return records_.at(component).good_routes > 0; }

  Components suspects_on(const KnownRoute& route) const {
    Components suspects = route.components;
    std::erase_if(suspects, [&](const Component& component) { return is_cleared(component); });
    return suspects;
  }

  std::vector<KnownRoute*> open_routes() {
    std::vector<KnownRoute*> open;
    for (auto& [components, route] : routes_) {
      if (route.is_open()) open.push_back(&route);
    }
    return open;
  }

  std::vector<KnownRoute*> open_routes_of(const Component& component) const {
    std::vector<KnownRoute*> open = records_.at(component).bad_routes;
    std::erase_if(open, [](const KnownRoute* route) { return !route->is_open(); });
    return open;
  }

  void add(Blame blame, const std::vector<KnownRoute*>& routes) {
    for (KnownRoute* route : routes) {
      if (route->is_explained) continue;
      route->is_explained = true;
      blame.observations.insert(blame.observations.end(), route->bad.begin(), route->bad.end());
    }
    std::ranges::sort(blame.observations);
    if (!blame.observations.empty()) blames_.push_back(std::move(blame));
  }

  void add_part(const Component& part) { add({Shape::part, {part}}, records_.at(part).bad_routes); }

  void add_together(Shape shape, const std::vector<KnownRoute*>& routes) {
    std::set<Component> all;
    for (const KnownRoute* route : routes) all.insert(route->components.begin(), route->components.end());
    Blame blame{shape, {all.begin(), all.end()}};
    std::ranges::copy_if(all, std::back_inserter(blame.uncleared),
                         [&](const Component& component) { return !is_cleared(component); });
    add(std::move(blame), routes);
  }

  // A part is certain when it is bad alone, or is all that is left of two routes. One could be a bad path.
  void blame_sole_suspects() {
    std::map<Component, int> weights;
    for (const KnownRoute* route : open_routes()) {
      const Components suspects = route->components.size() == 1 ? route->components : suspects_on(*route);
      if (suspects.size() == 1) weights[suspects.front()] += route->components.size() == 2 ? 1 : 2;
    }
    for (const auto& [component, weight] : weights) {
      if (weight >= 2) add_part(component);
    }
  }

  void blame_leading_parts() {
    for (const KnownRoute* route : open_routes()) {
      const bool has_leader =
          route->components.size() == 2 && !route->joins_equals() && route->is_in_one_host();
      if (has_leader && route->is_open()) add_part(route->components.front());
    }
  }

  void blame_rails() {
    std::map<int, std::vector<KnownRoute*>> rails;
    std::set<int> working;
    for (auto& [ends, route] : routes_) {
      if (!route.joins_equals() || ends[0].kind != ComponentKind::nic || ends[0].index != ends[1].index)
        continue;
      if (route.bad.empty()) working.insert(ends[0].index);
      if (route.is_open()) rails[ends[0].index].push_back(&route);
    }
    for (const auto& [index, routes] : rails) {
      std::set<Component> nics;
      for (const KnownRoute* route : routes) nics.insert(route->components.begin(), route->components.end());
      if (!working.contains(index) && nics.size() >= fewest_hosts_on_a_rail && !common_suspect(routes))
        add_together(Shape::rail, routes);
    }
  }

  // With nothing cleared, the one suspect on all of several routes is the fewest that covers them. Between
  // hosts that is too weak for slowness, since the whole fleet may be slow.
  std::optional<Component> common_suspect(const std::vector<KnownRoute*>& routes) const {
    if (routes.size() < 2 || (trouble_ == Trouble::slowness && !routes.front()->is_in_one_host()))
      return std::nullopt;
    Components common = suspects_on(*routes.front());
    for (const KnownRoute* route : routes)
      std::erase_if(common,
                    [&](const Component& one) { return std::ranges::count(route->components, one) == 0; });
    return common.size() == 1 ? std::optional{common.front()} : std::nullopt;
  }

  // The open routes that `start` reaches through components that are not cleared.
  std::vector<KnownRoute*> connected_to(KnownRoute* start) const {
    std::vector<KnownRoute*> routes{start};
    std::set<const KnownRoute*> seen{start};
    std::set<Component> visited;
    for (std::size_t next = 0; next < routes.size(); ++next) {
      for (const Component& suspect : suspects_on(*routes[next])) {
        if (!visited.insert(suspect).second) continue;
        for (KnownRoute* route : open_routes_of(suspect)) {
          if (seen.insert(route).second) routes.push_back(route);
        }
      }
    }
    return routes;
  }

  void gather_undecided() {
    for (KnownRoute* route : open_routes()) {
      if (!route->is_open() || (route->components.size() == 2 && suspects_on(*route).empty())) continue;
      const std::vector<KnownRoute*> routes = connected_to(route);
      if (const auto common = common_suspect(routes)) {
        add_part(*common);
      } else {
        add_together(Shape::undecided, routes);
      }
    }
  }

  // What lies between two hosts is shared by all their NICs.
  static std::pair<Component, Component> ends_of(const KnownRoute& route) {
    const Components& ends = route.components;
    if (route.is_in_one_host()) return std::minmax(ends[0], ends[1]);
    return {whole_host(std::min(ends[0].host, ends[1].host)),
            whole_host(std::max(ends[0].host, ends[1].host))};
  }

  void blame_groups() {
    const std::vector<KnownRoute*> open = open_routes();
    if (open.size() < fewest_paths_between_groups) return;
    std::map<std::pair<Component, Component>, bool> is_bad;
    for (const auto& [components, route] : routes_) {
      if (components.size() == 2 && !route.is_explained) is_bad[ends_of(route)] |= route.is_open();
    }
    std::map<Component, std::size_t> nodes;
    const auto node_of = [&](const Component& end) {
      return nodes.try_emplace(end, nodes.size()).first->second;
    };
    std::vector<Edge> edges;
    edges.reserve(is_bad.size());
    for (const auto& [ends, bad] : is_bad) edges.push_back({node_of(ends.first), node_of(ends.second), bad});
    const std::vector<std::size_t> group_of = find_groups(nodes.size(), edges);
    std::map<std::size_t, Components> members;
    for (const auto& [component, node] : nodes) members[group_of[node]].push_back(component);

    // Four bad edges outweigh a good one.
    std::map<std::pair<std::size_t, std::size_t>, int> badness;
    for (const Edge& edge : edges)
      badness[std::minmax(group_of[edge.first], group_of[edge.second])] += edge.is_bad ? 1 : -4;
    std::vector<KnownRoute*> between;
    std::set<std::pair<Component, Component>> paths;
    std::set<std::size_t> apart;
    for (KnownRoute* route : open) {
      const auto ends = ends_of(*route);
      const std::pair<std::size_t, std::size_t> pair =
          std::minmax(group_of[nodes.at(ends.first)], group_of[nodes.at(ends.second)]);
      if (pair.first == pair.second || badness[pair] < 0 || members[pair.first].size() < 2 ||
          members[pair.second].size() < 2)
        continue;
      between.push_back(route);
      paths.insert(ends);
      apart.insert({pair.first, pair.second});
    }
    if (paths.size() < fewest_paths_between_groups) return;
    Blame blame{Shape::groups};
    for (const std::size_t group : apart) {
      blame.groups.push_back(members[group]);
      blame.components.insert(blame.components.end(), members[group].begin(), members[group].end());
    }
    std::ranges::sort(blame.groups);
    std::ranges::sort(blame.components);
    add(std::move(blame), between);
  }

  // A part that works at times, but fails with most partners. Inside a host less evidence will do, since
  // that host fails either way.
  bool is_mostly_bad(const Component& component) const {
    const std::vector<KnownRoute*> open = open_routes_of(component);
    const std::size_t good = records_.at(component).good_routes;
    if (open.size() < 2) return false;
    const bool in_one_host = open.front()->is_in_one_host();
    if (trouble_ == Trouble::fault) return in_one_host || open.size() >= good;
    return open.size() > good && (in_one_host || open.size() >= fewest_slow_partners);
  }

  void blame_common_ends() {
    std::vector<std::pair<std::size_t, Component>> by_count;
    by_count.reserve(records_.size());
    for (const auto& [component, record] : records_)
      by_count.emplace_back(open_routes_of(component).size(), component);
    std::ranges::stable_sort(by_count, std::greater{}, [](const auto& entry) { return entry.first; });
    for (const auto& [count, component] : by_count) {
      if (is_mostly_bad(component)) add_part(component);
    }
  }

  void blame_paths() {
    std::map<std::pair<Component, Component>, std::vector<KnownRoute*>> paths;
    for (KnownRoute* route : open_routes()) paths[ends_of(*route)].push_back(route);
    for (const auto& [ends, routes] : paths) add({Shape::path, {ends.first, ends.second}}, routes);
  }

  Trouble trouble_;
  std::map<Components, KnownRoute> routes_;
  std::map<Component, Record> records_;  // Of the components on bad routes.
  std::vector<Blame> blames_;
};

}  // namespace

std::vector<Blame> localize(const std::vector<Observation>& observations, Trouble trouble) {
  return Localizer{observations, trouble}.finish();
}

}  // namespace shakedown
