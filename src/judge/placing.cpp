#include "judge/placing.hpp"

#include <fmt/core.h>

#include "core/text.hpp"

namespace shakedown::judge {
namespace {

std::string list(const Inventory& inventory, const std::vector<Component>& components, bool with_hosts,
                 std::size_t most) {
  std::vector<std::string> names;
  names.reserve(components.size());
  for (const Component& component : components) {
    const bool needs_host = with_hosts || component.kind == ComponentKind::host;
    names.push_back(needs_host ? place_of(inventory, component) : label_of(component));
  }
  return names.size() == 2 ? join(names, " and ") : join_some(names, most);
}

FabricComponent fabric_component(const Blame& blame, std::size_t hosts) {
  if (blame.shape == Blame::Shape::groups)
    return {ComponentKind::path, fmt::format("between {} groups of hosts", blame.groups.size())};
  if (blame.shape != Blame::Shape::rail) return {ComponentKind::path, fmt::format("among {} hosts", hosts)};
  const int index = blame.components.front().index;
  const bool is_one =
      std::ranges::all_of(blame.components, [&](const Component& nic) { return nic.index == index; });
  return {ComponentKind::rail, is_one ? fmt::format("rail{}", index) : "every rail"};
}

}  // namespace

std::vector<std::size_t> hosts_of(const std::vector<Component>& components) {
  std::set<std::size_t> hosts;
  for (const Component& component : components) hosts.insert(component.host);
  return {hosts.begin(), hosts.end()};
}

std::string list_components(const Inventory& inventory, const std::vector<Component>& components) {
  return list(inventory, components, hosts_of(components).size() > 1, 8);
}

std::string list_groups(const Inventory& inventory, const Blame& blame) {
  constexpr std::size_t most_named = 16;
  const bool with_hosts = hosts_of(blame.components).size() > 1;
  std::vector<std::string> groups;
  groups.reserve(blame.groups.size());
  for (const std::vector<Component>& group : blame.groups)
    groups.push_back("(" + list(inventory, group, with_hosts, blame.groups.size() == 2 ? most_named : 3) +
                     ")");
  return groups.size() == 2 ? join(groups, " and ") : join_some(groups);
}

FabricComponent name_switches(const Inventory& inventory, const std::vector<Component>& switches) {
  std::vector<std::string> names;
  names.reserve(switches.size());
  for (const Component& one : switches) names.push_back(place_of(inventory, one));
  return {switches.front().kind, names.size() > 2 ? "one of " + join_some(names, 3) : join(names, " or ")};
}

void place(const Inventory& inventory, const Blame& blame, Case& found) {
  const std::vector<std::size_t> hosts = hosts_of(blame.components);
  Finding& finding = found.finding;
  found.in_doubt = hosts_of(blame.uncleared);
  if (hosts.size() > 2 || !blame.switches.empty()) {
    finding.component = blame.switches.empty() ? fabric_component(blame, hosts.size())
                                               : name_switches(inventory, blame.switches);
    finding.hosts = hosts;
    return;
  }
  finding.host = hosts.front();
  if (hosts.size() == 2) finding.peer = hosts.back();
  if (blame.shape == Blame::Shape::part) finding.part = label_of(blame.components.front());
}

}  // namespace shakedown::judge
