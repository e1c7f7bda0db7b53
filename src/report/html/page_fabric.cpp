#include "report/html/page_fabric.hpp"

#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "core/text.hpp"
#include "model/disjoint_sets.hpp"
#include "model/fabric.hpp"

namespace shakedown::report {
namespace {

// The hosts that the fabric shows. The run's come first, under their own indexes.
class Nodes {
 public:
  explicit Nodes(const Inventory& inventory) : hosts_{inventory.hosts.size()} {
    for (const Adapter& adapter : inventory.fabric->adapters) {
      if (adapter.host) by_name_.emplace(adapter.host_name, *adapter.host);
    }
    for (const Adapter& adapter : inventory.fabric->adapters) {
      if (!adapter.host_name.empty() && by_name_.emplace(adapter.host_name, hosts_ + others.size()).second)
        others.push_back(adapter.host_name);
    }
    by_name_.erase("");
  }

  // -1 for an adapter that names no host.
  long number_of(const std::string& host_name) const {
    const auto known = by_name_.find(host_name);
    return known == by_name_.end() ? -1 : static_cast<long>(known->second);
  }
  long number_of(const Adapter& adapter) const {
    return adapter.host ? static_cast<long>(*adapter.host) : number_of(adapter.host_name);
  }

  std::vector<std::string> others;

 private:
  std::size_t hosts_;
  std::map<std::string, std::size_t> by_name_;
};

// Leaves that carry mostly the same hosts are a unit's rails. One stray cable does not join two units.
DisjointSets find_units(const std::vector<std::vector<long>>& nodes_on) {
  constexpr std::size_t most_rails = 64;
  std::map<long, std::set<std::size_t>> leaves_of;
  std::vector<std::size_t> sizes(nodes_on.size());
  for (std::size_t leaf = 0; leaf < nodes_on.size(); ++leaf) {
    for (const long node : nodes_on[leaf])
      sizes[leaf] += node >= 0 && leaves_of[node].insert(leaf).second ? 1 : 0;
  }
  DisjointSets units{nodes_on.size()};
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> shared;
  for (const auto& [node, leaves] : leaves_of) {
    for (auto one = leaves.begin(); one != leaves.end() && leaves.size() <= most_rails; ++one) {
      for (auto other = std::next(one); other != leaves.end(); ++other) {
        if (2 * ++shared[{*one, *other}] > std::max(sizes[*one], sizes[*other])) units.join(*one, *other);
      }
    }
  }
  return units;
}

// Findings know their components by name. One that is missing has a name and no place in the fabric.
Json marks_of(const Fabric& fabric, const Nodes& nodes, const std::vector<Finding>& findings) {
  std::map<std::string, std::size_t> switches;
  std::map<std::string, std::size_t> cables;
  for (std::size_t at = 0; at < fabric.switches.size(); ++at) switches[fabric.switches[at].name] = at;
  Json marks = Json::array();
  for (std::size_t number = 0; number < findings.size(); ++number) {
    const auto& component = findings[number].component;
    if (!component || component->kind == ComponentKind::rail || component->kind == ComponentKind::path ||
        component->kind == ComponentKind::nvlink_domain)
      continue;
    Json mark{{"finding", number}, {"name", component->name}};
    std::string upper = component->name;
    if (component->kind == ComponentKind::cable) {
      for (std::size_t at = cables.empty() ? 0 : fabric.cables.size(); at < fabric.cables.size(); ++at)
        cables[cable_name(fabric, at)] = at;
      if (const auto known = cables.find(component->name); known != cables.end()) {
        const Cable& cable = fabric.cables[known->second];
        upper = fabric.switches[cable.to].name;
        mark["ports"] = {cable.from_port, cable.to_port};
        if (cable.from_adapter) mark["node"] = nodes.number_of(fabric.adapters[cable.from]);
        if (!cable.from_adapter) mark["below"] = cable.from;
      } else if (const auto cut = upper.rfind(" to "); cut != std::string::npos) {
        mark["node"] = nodes.number_of(upper.substr(0, upper.find(' ')));
        upper.erase(0, cut + 4);
      }
    }
    if (switches.contains(upper)) mark["at"] = switches[upper];
    mark["isLeaf"] = component->kind == ComponentKind::leaf;
    mark["isSpine"] = component->kind == ComponentKind::spine;
    if (!mark.contains("at") && component->kind == ComponentKind::leaf &&
        findings[number].kind != Kind::missing) {
      // Traffic may leave several suspects, which the name lists.
      for (std::string_view word : split(component->name, ' ')) {
        if (word.ends_with(',')) word.remove_suffix(1);
        if (const auto suspect = switches.find(std::string{word}); suspect != switches.end())
          marks.emplace_back(mark)["at"] = suspect->second;
      }
    } else {
      marks.push_back(std::move(mark));
    }
  }
  return marks;
}

}  // namespace

std::string fabric_json(const Inventory& inventory, const Judgement& judgement) {
  if (!inventory.fabric || inventory.fabric->switches.empty()) return "null";
  const Fabric& fabric = *inventory.fabric;
  const Nodes nodes{inventory};
  std::vector<std::vector<long>> nodes_on(fabric.switches.size());
  std::vector<std::map<std::size_t, int>> cables_up(fabric.switches.size());
  for (const Cable& cable : fabric.cables) {
    if (cable.from_adapter) nodes_on[cable.to].push_back(nodes.number_of(fabric.adapters[cable.from]));
    if (!cable.from_adapter) ++cables_up[cable.from][cable.to];
  }
  DisjointSets units = find_units(nodes_on);
  Json switches = Json::array();
  for (std::size_t at = 0; at < fabric.switches.size(); ++at) {
    switches.push_back(Json::array(
        {fabric.switches[at].name, fabric.switches[at].level, units.find(at), nodes_on[at], cables_up[at]}));
  }
  return dump({{"origin", fabric.origin},
               {"knowsCables", fabric.knows_cables()},
               {"switches", std::move(switches)},
               {"otherHosts", nodes.others},
               {"marks", marks_of(fabric, nodes, judgement.findings)}});
}

}  // namespace shakedown::report
