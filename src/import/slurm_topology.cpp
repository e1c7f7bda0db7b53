// topology.conf and `scontrol show topology` are both lines of Key=value.

#include <fmt/core.h>

#include <map>
#include <set>
#include <utility>

#include "import/fabric_file.hpp"
#include "import/host_list.hpp"
#include "import/words.hpp"
#include "model/host_names.hpp"

namespace shakedown::logs {
namespace {

constexpr const char* correct_it = "correct the line, or give the output of `scontrol show topology`";

struct SlurmSwitch {
  std::size_t line = 0;
  std::set<std::string> nodes;
  std::set<std::string> children;
  bool is_from_scontrol = false;
};

using SlurmSwitches = std::map<std::string, SlurmSwitch>;

// Each switch is one above its highest child.
void raise_levels(Fabric& fabric, std::string_view file, const SlurmSwitches& switches) {
  std::vector<std::vector<std::size_t>> parents(fabric.switches.size());
  std::vector<std::size_t> waiting(fabric.switches.size());
  for (const Cable& cable : fabric.cables) {
    if (cable.from_adapter) continue;
    parents[cable.from].push_back(cable.to);
    ++waiting[cable.to];
  }
  std::vector<std::size_t> done;
  for (std::size_t at = 0; at < waiting.size(); ++at) {
    if (waiting[at] == 0) done.push_back(at);
  }
  for (std::size_t next = 0; next < done.size(); ++next) {
    for (const std::size_t parent : parents[done[next]]) {
      int& level = fabric.switches[parent].level;
      level = std::max(level, fabric.switches[done[next]].level + 1);
      if (--waiting[parent] == 0) done.push_back(parent);
    }
  }
  for (std::size_t at = 0; at < waiting.size(); ++at) {
    const std::string& name = fabric.switches[at].name;
    if (waiting[at] > 0)
      throw bad_line(file, switches.at(name).line, "the switches under " + name + " form a loop", correct_it);
  }
}

Fabric build(std::string_view file, const SlurmSwitches& switches, FabricSource source) {
  Fabric fabric{.source = source};
  std::map<std::string_view, std::size_t> indexes;
  for (const auto& [name, one] : switches) {
    indexes[name] = fabric.switches.size();
    fabric.switches.push_back({.name = name});
  }
  for (const auto& [name, one] : switches) {
    for (const std::string& node : one.nodes) {
      fabric.cables.push_back({.from_adapter = true, .from = fabric.adapters.size(), .to = indexes[name]});
      fabric.adapters.push_back({.host_name = node});
    }
    for (const std::string& child : one.children) {
      if (indexes.contains(child)) {
        fabric.cables.push_back({.from = indexes[child], .to = indexes[name]});
      } else if (!one.is_from_scontrol) {  // scontrol can show a part of the tree.
        throw bad_line(file, one.line, "no line defines the switch " + child, correct_it);
      }
    }
  }
  raise_levels(fabric, file, switches);
  return fabric;
}

class TopologyReader {
 public:
  explicit TopologyReader(std::string_view file) : file_{file} {}

  Fabric read(std::string_view text) {
    std::string line;
    for (const std::string_view part : split(text, '\n')) {
      ++number_;
      line += trim(part.substr(0, part.find('#')));
      if (line.ends_with('\\')) {
        line.pop_back();
      } else if (!line.empty()) {
        read_line(std::exchange(line, ""));
      }
    }
    if (!line.empty()) throw refusal("the last line is continued, and nothing follows");
    if (switches_.empty()) throw refusal("the file ends before its first switch or block");
    return build(file_, switches_, source_);
  }

 private:
  using Values = std::map<std::string, std::string_view>;

  UsageError refusal(std::string_view cause) const { return bad_line(file_, number_, cause, correct_it); }

  Values values_on(std::string_view line) const {
    static const std::set<std::string> keys{
        "switchname", "blockname",  "ringname",  "aggregatedblock", "nodes",       "switches",  "level",
        "linkspeed",  "blockindex", "blocksize", "blocksizes",      "blocklevels", "ringindex", "ringsize"};
    Values values;
    for (const std::string_view word : words_of(line)) {
      const std::string key = lower_case(word.substr(0, word.find('=')));
      if (!contains(word, "=") || !keys.contains(key))
        throw refusal(fmt::format("'{}' is no Key=value of a topology", printable(word.substr(0, 80))));
      std::string_view value = word.substr(key.size() + 1);
      if (value.size() > 1 && value.starts_with('"') && value.ends_with('"'))
        value = value.substr(1, value.size() - 2);
      if (!values.emplace(key, value == "(null)" ? "" : value).second) throw refusal(key + " is given twice");
    }
    return values;
  }

  std::set<std::string> names_in(std::string_view list, std::size_t& room) const {
    const auto names = expand_host_list(list, room);
    if (!names) {
      throw refusal(
          fmt::format("'{}' is no list of names, has one of over {} letters, or brings them to over {}",
                      printable(list.substr(0, 80)), longest_fabric_name, most_adapters));
    }
    room -= names->size();
    return {names->begin(), names->end()};
  }

  void read_line(std::string_view line) {
    Values values = values_on(line);
    if (values.contains("aggregatedblock") || values.contains("blocksizes") || values.contains("blocklevels"))
      return;
    const bool is_switch = values.contains("switchname");
    const std::string name{values[is_switch                     ? "switchname"
                                  : values.contains("ringname") ? "ringname"
                                                                : "blockname"]};
    if (name.empty() || name.size() > longest_fabric_name || printable(name) != name)
      throw refusal(
          fmt::format("the line needs a SwitchName or BlockName of 1 to {} letters", longest_fabric_name));
    if (!is_switch) source_ = FabricSource::slurm_blocks;
    SlurmSwitch one{.line = number_, .is_from_scontrol = values.contains("level")};
    one.children = names_in(values["switches"], room_for_children_);
    // scontrol lists all the nodes under a switch of any level.
    if (!one.is_from_scontrol || values["level"] == "0")
      one.nodes = names_in(values["nodes"], room_for_nodes_);
    if (const auto [known, is_new] = switches_.try_emplace(name, std::move(one)); !is_new)
      throw refusal(fmt::format("line {} has defined {} already", known->second.line, name));
    if (switches_.size() > most_switches)
      throw refusal(fmt::format("there are over {} switches", most_switches));
  }

  std::string_view file_;
  std::size_t number_ = 0;
  std::size_t room_for_nodes_ = most_adapters;
  std::size_t room_for_children_ = most_adapters;
  FabricSource source_ = FabricSource::slurm_tree;
  SlurmSwitches switches_;
};

// The switches over a host, from the top down.
Words switches_over(const Host& host) {
  const std::string_view address = host.slurm_address;
  const std::size_t depth = split(host.slurm_address_pattern, '.').size() - 1;
  // mpirun may hand every rank the address of the node that it was started on.
  for (const std::string& name : {host.slurm_node, host.name, short_host_name(host.name)}) {
    if (depth == 0 || name.empty() || !address.ends_with("." + name)) continue;
    const std::string_view path = address.substr(0, address.size() - name.size() - 1);
    Words switches = split(path, '.');
    // Names may hold dots. The whole path then still tells which hosts share a leaf.
    if (switches.size() != depth) return {path};
    std::erase(switches, "");
    return switches;
  }
  return {};
}

}  // namespace

Fabric read_slurm_topology(std::string_view file, std::string_view text) {
  return TopologyReader{file}.read(text);
}

std::optional<Fabric> fabric_from_addresses(const std::vector<Host>& hosts) {
  SlurmSwitches switches;
  FabricSource source = FabricSource::slurm_tree;
  for (const Host& host : hosts) {
    const Words path = switches_over(host);
    if (path.empty()) continue;
    if (!host.slurm_address_pattern.starts_with("switch")) source = FabricSource::slurm_blocks;
    for (std::size_t at = 0; at + 1 < path.size(); ++at)
      switches[std::string{path[at]}].children.emplace(path[at + 1]);
    switches[std::string{path.back()}].nodes.insert(host.slurm_node.empty() ? host.name : host.slurm_node);
  }
  if (switches.empty()) return std::nullopt;
  try {
    Fabric fabric = build("", switches, source);
    fabric.origin = "SLURM_TOPOLOGY_ADDR";
    return fabric;
  } catch (const UsageError&) {
    return std::nullopt;  // The addresses contradict each other.
  }
}

}  // namespace shakedown::logs
