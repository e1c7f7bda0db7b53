// A dump has a record for each node, with a line for each port that is up. So it lists each cable from both
// ends, and that shows whether the file is whole.

#include <fmt/core.h>

#include <map>
#include <set>

#include "import/fabric_file.hpp"
#include "import/words.hpp"

namespace shakedown::logs {
namespace {

constexpr const char* dump_again = "give the whole output of ibnetdiscover, as it was printed";

struct Port {
  std::size_t line = 0;
  std::string peer;  // Its GUID.
  int peer_port = 0;
  int width = 0;
  std::string_view speed;
};

struct Node {
  bool is_switch = false;
  std::string_view description;
  int port_count = 0;
  std::map<int, Port> ports;
  std::size_t index = 0;  // Among the fabric's switches or adapters.
};

std::string_view between(std::string_view text, char open, char close) {
  const auto first = text.find(open);
  const auto end = first == nowhere ? nowhere : text.find(close, first + 1);
  return end == nowhere ? std::string_view{} : text.substr(first + 1, end - first - 1);
}

// A description may hold quotes itself.
std::string_view description_on(std::string_view line) {
  const std::string_view comment = after(line, "#").value_or("");
  const auto first = comment.find('"');
  return first == comment.rfind('"') ? "" : comment.substr(first + 1, comment.rfind('"') - first - 1);
}

// From "S-0008f10400410015".
std::optional<std::string> guid_on(std::string_view line) {
  const std::string_view id = between(line, '"', '"');
  return id.size() > 2 && id[1] == '-' ? normal_guid(id.substr(2)) : std::nullopt;
}

std::optional<int> port_number(std::string_view word) { return to_number<std::uint8_t>(word, 10); }

// SHARP's, inside each switch.
bool is_aggregation_node(std::string_view description) { return contains(description, "Aggregation Node"); }

// Identifiers that repeat the record's, the headings of --grouping, and what the tool prints on stderr.
bool says_nothing_needed(std::string_view line) {
  constexpr std::string_view starts[] = {"#",           "vendid=",    "devid=",  "sysimgguid=",
                                         "switchguid=", "caguid=",    "rtguid=", "Non-Chassis",
                                         "Chassis ",    "Hostname: ", "ibwarn: "};
  return line.empty() || contains(line.substr(0, line.find(' ')), ".c:") ||
         std::ranges::any_of(starts, [&](std::string_view start) { return line.starts_with(start); });
}

// "leaf1" from "MF0;leaf1:MQM9700/U1", and "core/L01" from a blade's "MF0;core:MCS8500/L01/U1".
std::string switch_name(std::string_view description) {
  description = description.substr(0, longest_fabric_name);
  if (!description.starts_with("MF0;")) return std::string{trim(description)};
  const Words model = split(after(description, ":").value_or(""), '/');
  const std::string name{description.substr(4, description.find(':') - 4)};
  return model.size() > 2 ? fmt::format("{}/{}", name, model[1]) : name;
}

// A host describes its adapter as "node7 mlx5_0". The factory's descriptions are longer.
Adapter adapter_of(const std::string& guid, std::string_view description) {
  const Words words = words_of(description.substr(0, longest_fabric_name));
  if (words.empty() || words.size() > 2 || words[0].starts_with("localhost")) return {guid};
  return {guid, std::string{words[0]}, std::string{words.size() == 2 ? words[1] : ""}};
}

// Switches keep a factory name until they are set up, and hosts may keep that of their image.
void settle_shared_names(Fabric& fabric) {
  std::map<std::string, int> switches;
  for (const Switch& one : fabric.switches) ++switches[one.name];
  for (Switch& one : fabric.switches) {
    if (one.name.empty() || switches[one.name] > 1) one.name += (one.name.empty() ? "0x" : " 0x") + one.guid;
  }
  std::set<std::pair<std::string, std::string>> seen;
  std::set<std::string> shared;
  for (const Adapter& adapter : fabric.adapters) {
    if (!seen.emplace(adapter.host_name, adapter.device).second) shared.insert(adapter.host_name);
  }
  for (Adapter& adapter : fabric.adapters) {
    if (shared.contains(adapter.host_name)) adapter = {adapter.guid};
  }
}

class DumpReader {
 public:
  explicit DumpReader(std::string_view file) : file_{file} {}

  Fabric read(std::string_view text) {
    for (const std::string_view line : split(text, '\n')) {
      ++number_;
      read_line(trim(line));
    }
    if (nodes_.empty()) throw refusal("the dump ends before its first switch or adapter");
    for (auto& [guid, node] : nodes_) add_node(guid, node);
    settle_shared_names(fabric_);
    for (const auto& [guid, node] : nodes_) {
      for (const auto& [number, port] : node.ports) add_cable(guid, node, number, port);
    }
    assign_levels(fabric_);
    return std::move(fabric_);
  }

 private:
  UsageError refusal(std::string_view cause) const { return bad_line(file_, number_, cause, dump_again); }

  void require_at_most(std::size_t count, std::size_t limit, std::string_view what) const {
    if (count <= limit) return;
    throw UsageError{fmt::format("{} has more than {} {}", printable(file_), limit, what),
                     "give the dump of one subnet"};
  }

  void read_line(std::string_view line) {
    const std::string_view first = line.substr(0, line.find_first_of(" \t"));
    if (first == "Switch" || first == "Ca" || first == "Rt") {
      read_node(line, first == "Switch");
    } else if (current_ != nullptr && !says_nothing_needed(line)) {
      read_port(line);
    }
  }

  // Switch 65 "S-2c5eab0300b87b40" # "description" enhanced port 0 lid 73 lmc 0
  void read_node(std::string_view line, bool is_switch) {
    const Words words = words_of(line.substr(0, 64));
    const auto guid = guid_on(line);
    const auto ports = words.size() > 2 ? port_number(words[1]) : std::nullopt;
    if (!guid || !ports) throw refusal("this node has no port count or GUID");
    // An adapter with ports on two subnets is in both of their dumps.
    current_ = &nodes_.try_emplace(*guid, Node{is_switch, description_on(line), *ports}).first->second;
    require_at_most(nodes_.size(), 2 * most_switches + most_adapters, "nodes");
  }

  // [35] "S-2c5eab0300c26280"[32] # "description" lid 236 4xNDR
  void read_port(std::string_view line) {
    const auto number = line.starts_with('[') ? port_number(between(line, '[', ']')) : std::nullopt;
    const auto peer = guid_on(line);
    const auto peer_port = port_number(between(after(line, "\"").value_or(""), '[', ']'));
    const Words tail = words_of(line.substr(line.rfind('"') + 1).substr(0, 128));
    const auto rate = std::ranges::find_if(tail, [](std::string_view word) {
      return word.size() <= 8 && (word.starts_with("??") || (word[0] != '0' && contains(word, "x")));
    });
    if (!number || !peer || !peer_port || rate == tail.end())
      throw refusal("this is no port with its peer, width and speed: " + printable(line.substr(0, 80)));
    if (is_aggregation_node(description_on(line)) || is_aggregation_node(current_->description)) return;
    const auto cut = rate->find('x');
    const Port port{number_, *peer, *peer_port, port_number(rate->substr(0, cut)).value_or(0),
                    rate->substr(cut + 1)};
    const Port& known = current_->ports.try_emplace(*number, port).first->second;
    if (known.peer != port.peer || known.peer_port != port.peer_port)
      throw refusal(fmt::format("line {} gives this port another cable", known.line));
    require_at_most(++port_lines_, 2 * most_cables, "ports");
  }

  void add_node(const std::string& guid, Node& node) {
    if (node.is_switch) {
      node.index = fabric_.switches.size();
      fabric_.switches.push_back(
          {.name = switch_name(node.description), .guid = guid, .ports = node.port_count});
    } else if (!is_aggregation_node(node.description)) {
      node.index = fabric_.adapters.size();
      fabric_.adapters.push_back(adapter_of(guid, node.description));
    }
    require_at_most(fabric_.switches.size(), most_switches, "switches");
    require_at_most(fabric_.adapters.size(), most_adapters, "adapters");
  }

  void add_cable(const std::string& guid, const Node& node, int number, const Port& port) {
    const auto peer = nodes_.find(port.peer);
    const Port* back = nullptr;
    if (peer != nodes_.end() && peer->second.ports.contains(port.peer_port))
      back = &peer->second.ports.at(port.peer_port);
    if (back == nullptr || back->peer != guid || back->peer_port != number) {
      throw bad_line(
          file_, port.line,
          fmt::format("this cable is not listed from its other end, port {} of 0x{}, so the dump is "
                      "cut short or edited",
                      port.peer_port, port.peer),
          dump_again);
    }
    if (!peer->second.is_switch || (node.is_switch && guid >= port.peer)) return;
    Cable cable{!node.is_switch, node.index, peer->second.index,     number,
                port.peer_port,  port.width, std::string{port.speed}};
    // The ends are read at different times, and may disagree about a link that keeps training.
    const Cable other{.width = back->width, .speed = std::string{back->speed}};
    if (other.gbit_per_s() > 0 && (cable.gbit_per_s() == 0 || other.gbit_per_s() < cable.gbit_per_s())) {
      cable.width = other.width;
      cable.speed = other.speed;
    }
    fabric_.cables.push_back(std::move(cable));
  }

  std::string_view file_;
  std::size_t number_ = 0;
  std::size_t port_lines_ = 0;
  std::map<std::string, Node> nodes_;  // By GUID.
  Node* current_ = nullptr;
  Fabric fabric_;
};

}  // namespace

Fabric read_dump(std::string_view file, std::string_view text) { return DumpReader{file}.read(text); }

}  // namespace shakedown::logs
