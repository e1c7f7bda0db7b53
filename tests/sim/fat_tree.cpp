#include "tests/sim/fat_tree.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <queue>
#include <random>

namespace shakedown::sim {
namespace {

// Progressive filling: all paths speed up together, and each stops when one of its links is full.
class Filling {
 public:
  using Path = std::array<std::size_t, 3>;

  std::size_t add_link(double capacity) {
    links_.push_back({capacity});
    return links_.size() - 1;
  }

  // `count` alike paths, which get as many shares.
  void add_path(std::size_t flow, const Path& path, int count) {
    for (const std::size_t link : path) {
      links_[link].rising += count;
      links_[link].paths.push_back(paths_.size());
    }
    paths_.push_back({flow, path, count});
  }

  void fill(std::vector<double>& rates) {
    using Level = std::pair<double, std::size_t>;
    std::priority_queue<Level, std::vector<Level>, std::greater<>> next;
    for (std::size_t link = 0; link < links_.size(); ++link) next.emplace(0, link);
    while (!next.empty()) {
      const auto [known, index] = next.top();
      next.pop();
      if (links_[index].rising == 0) continue;
      const double level = links_[index].left / links_[index].rising;
      if (level > known) {
        next.emplace(level, index);
        continue;
      }
      for (const std::size_t path : links_[index].paths) stop(paths_[path], level, rates);
    }
  }

 private:
  struct Link {
    double left = 0;
    int rising = 0;
    std::vector<std::size_t> paths;
  };
  struct Paths {
    std::size_t flow;
    Path links;
    int count;
  };

  void stop(Paths& paths, double level, std::vector<double>& rates) {
    rates[paths.flow] += level * paths.count;
    for (const std::size_t link : paths.links) {
      links_[link].left -= level * paths.count;
      links_[link].rising -= paths.count;
    }
    paths.count = 0;
  }

  std::vector<Link> links_;
  std::vector<Paths> paths_;
};

// A leaf's live links in one direction, by spine. Under adaptive routing, those to one spine act as one.
using Ways = std::vector<std::vector<std::size_t>>;

template <typename Value>
Value value_or(const std::map<std::string, Value>& values, const std::string& name, Value otherwise) {
  const auto found = values.find(name);
  return found == values.end() ? otherwise : found->second;
}

Ways add_ways(Filling& filling, const FatTree& tree, const std::string& leaf, double port_rate) {
  Ways ways(static_cast<std::size_t>(tree.spines));
  const int live = tree.uplinks - value_or(tree.uplinks_down, leaf, 0);
  for (int spine = 0; spine < std::min(tree.spines, live); ++spine) {
    const int cables = (live - spine + tree.spines - 1) / tree.spines;
    const double rate = port_rate * std::min(value_or(tree.speeds, leaf, 1.0),
                                             value_or(tree.speeds, FatTree::spine_name(spine), 1.0));
    const bool as_one = tree.routing == Routing::adaptive;
    for (int cable = 0; cable < (as_one ? 1 : cables); ++cable)
      ways[static_cast<std::size_t>(spine)].push_back(filling.add_link(as_one ? rate * cables : rate));
  }
  return ways;
}

void add_paths(Filling& filling, std::size_t index, const NetworkFlow& flow, std::size_t ends, const Ways& up,
               const Ways& down, Routing routing) {
  std::vector<std::pair<std::size_t, std::size_t>> choices;  // An uplink, and its spine.
  for (std::size_t spine = 0; spine < up.size(); ++spine) {
    for (const std::size_t link : up[spine]) {
      if (!down[spine].empty()) choices.emplace_back(link, spine);
    }
  }
  if (routing == Routing::adaptive || choices.empty()) {
    for (const auto& [link, spine] : choices) filling.add_path(index, {ends, link, down[spine].front()}, 1);
    return;
  }
  std::mt19937_64 hash{flow.hash};
  for (int pair = 0; pair < flow.queue_pairs; ++pair) {
    const auto [link, spine] = choices[hash() % choices.size()];
    filling.add_path(index, {ends, link, down[spine][hash() % down[spine].size()]}, 1);
  }
}

}  // namespace

std::string FatTree::leaf_of(int host, int rail) const {
  return fmt::format("leaf{}_{}", host / hosts_per_leaf + 1, rail);
}

std::string FatTree::spine_name(int index) { return fmt::format("spine{}", index + 1); }

std::vector<double> FatTree::share(const std::vector<NetworkFlow>& flows, double port_rate) const {
  std::vector<double> rates(flows.size(), 0);
  Filling filling;
  std::map<std::string, Ways> up;
  std::map<std::string, Ways> down;
  const auto ways_of = [&](std::map<std::string, Ways>& ways, const std::string& leaf) -> const Ways& {
    const auto [known, is_new] = ways.try_emplace(leaf);
    if (is_new) known->second = add_ways(filling, *this, leaf, port_rate);
    return known->second;
  };
  for (std::size_t index = 0; index < flows.size(); ++index) {
    const NetworkFlow& flow = flows[index];
    const std::string from = leaf_of(flow.from_host, flow.from_rail);
    const std::string to = leaf_of(flow.to_host, flow.to_rail);
    const double speed = std::min(value_or(speeds, from, 1.0), value_or(speeds, to, 1.0));
    const double most = speed < 1 ? std::min(flow.demand, speed * port_rate) : flow.demand;
    if (from == to) {
      rates[index] = most;
    } else {
      add_paths(filling, index, flow, filling.add_link(most), ways_of(up, from), ways_of(down, to), routing);
    }
  }
  filling.fill(rates);
  return rates;
}

std::string ibnetdiscover_of(const FatTree& tree, const std::vector<CabledHost>& hosts,
                             const std::string& speed) {
  struct Node {
    std::uint64_t guid;
    std::size_t lid;
    std::string ports;
    int used = 0;
  };
  constexpr std::uint64_t first_switch_guid = 0xfc6a1c0300000000;
  std::size_t lids = 0;
  std::map<std::string, Node> leaves;
  std::map<std::string, Node> spines;
  const auto node = [&](std::map<std::string, Node>& nodes, const std::string& name) -> Node& {
    if (!nodes.contains(name)) ++lids;
    return nodes.try_emplace(name, Node{first_switch_guid + lids, lids}).first->second;
  };
  std::string adapters;
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    for (const CabledHost::Adapter& adapter : hosts[host].adapters) {
      const std::string name = tree.leaf_of(static_cast<int>(host), adapter.rail);
      Node& leaf = node(leaves, name);
      const int port = static_cast<int>(host) % tree.hosts_per_leaf + 1;
      leaf.ports += fmt::format("[{0}]\t\"H-{1:016x}\"[1]({1:x}) \t\t# \"{2} {3}\" lid {4} 4x{5}\n", port,
                                adapter.guid, hosts[host].name, adapter.device, ++lids, speed);
      adapters += fmt::format(
          "\nvendid=0x2c9\ndevid=0x1021\nsysimgguid={0:#x}\ncaguid={0:#x}\nCa\t1 \"H-{0:016x}\"\t\t# \"{1} "
          "{2}\"\n"
          "[1]({0:x}) \t\"S-{3:016x}\"[{4}]\t\t# lid {5} lmc 0 \"{6}\" lid {7} 4x{8}\n",
          adapter.guid, hosts[host].name, adapter.device, leaf.guid, port, lids, name, leaf.lid, speed);
    }
  }
  const auto link = [&](Node& own, int port, const std::string& name, const Node& other, int other_port) {
    own.ports += fmt::format("[{}]\t\"S-{:016x}\"[{}]\t\t# \"{}\" lid {} 4x{}\n", port, other.guid,
                             other_port, name, other.lid, speed);
  };
  for (auto& [name, leaf] : leaves) {
    leaf.used = tree.hosts_per_leaf;
    for (int uplink = 0; uplink < tree.uplinks; ++uplink) {
      const std::string above = FatTree::spine_name(uplink % tree.spines);
      Node& spine = node(spines, above);
      link(leaf, ++leaf.used, above, spine, ++spine.used);
      link(spine, spine.used, name, leaf, leaf.used);
    }
  }
  std::string text = "#\n# Topology file: generated by shakedown-sim\n#\n";
  for (const auto* tier : {&spines, &leaves}) {
    for (const auto& [name, own] : *tier) {
      text += fmt::format(
          "\nvendid=0x2c9\ndevid=0xd2f2\nsysimgguid={0:#x}\nswitchguid={0:#x}({0:x})\n"
          "Switch\t{1} \"S-{0:016x}\"\t\t# \"{2}\" enhanced port 0 lid {3} lmc 0\n{4}",
          own.guid, std::max(own.used, 65), name, own.lid, own.ports);
    }
  }
  return text + adapters;
}

}  // namespace shakedown::sim
