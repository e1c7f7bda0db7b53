#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "import/fabric_file.hpp"
#include "import/import.hpp"

// Fabrics of any shape, printed as ibnetdiscover prints them.
namespace shakedown::dumps {

struct Link {
  std::string from;  // A switch's name, or an adapter's description, which has a space.
  std::string to;
  std::string rate = "4xNDR";
  int from_port = 0;
  int to_port = 0;
};

struct Tree {
  int hosts = 24;
  int hosts_per_unit = 8;
  int rails = 4;
  int spines = 4;
  int cables = 2;  // From each leaf to each spine.
  std::string prefix;
};

class Dump {
 public:
  Dump() = default;
  explicit Dump(const Tree& tree) { add(tree); }

  // leafU_R carries mlx5_R of the hosts of unit U.
  void add(const Tree& tree) {
    for (int unit = 0; unit * tree.hosts_per_unit < tree.hosts; ++unit) {
      for (int rail = 0; rail < tree.rails; ++rail) {
        const std::string leaf = fmt::format("{}leaf{}_{}", tree.prefix, unit + 1, rail);
        uplink(leaf, tree.prefix + "spine", tree.spines, tree.cables);
        for (int host = unit * tree.hosts_per_unit;
             host < std::min(tree.hosts, (unit + 1) * tree.hosts_per_unit); ++host)
          link(fmt::format("{}node{} mlx5_{}", tree.prefix, host + 1, rail), leaf);
      }
    }
  }
  void uplink(const std::string& from, const std::string& above, int switches, int cables,
              const std::string& rate = "4xNDR") {
    for (int cable = 0; cable < switches * cables; ++cable)
      link(from, above + std::to_string(cable / cables + 1), rate);
  }
  void link(const std::string& from, const std::string& to, const std::string& rate = "4xNDR") {
    links.push_back({from, to, rate, ++ports_[from], ++ports_[to]});
    guids.try_emplace(from, 0x1000 + guids.size());
    guids.try_emplace(to, 0x1000 + guids.size());
  }
  Link& find(const std::string& from, const std::string& to = "") {
    return links.at(static_cast<std::size_t>(
        std::ranges::find_if(
            links, [&](const Link& one) { return one.from == from && (to.empty() || one.to == to); }) -
        links.begin()));
  }
  void cut(const std::string& from, const std::string& to = "") {
    links.erase(links.begin() + (&find(from, to) - links.data()));
  }
  void remove(const std::string& name) {
    std::erase_if(links, [&](const Link& one) { return one.from == name || one.to == name; });
  }
  void swap_leaves(const std::string& one, const std::string& other) {
    std::swap(find(one).to, find(other).to);
    std::swap(find(one).to_port, find(other).to_port);
  }

  // The records come in an order that the seed picks.
  std::string text(unsigned seed = 0) const {
    std::map<std::string, std::string> ports;
    for (const Link& one : links) {
      ports[one.from] += fmt::format("[{}]\t{}[{}]\t\t# {} lid 7 {}\n", one.from_port, id(one.to),
                                     one.to_port, description(one.to), one.rate);
      ports[one.to] += fmt::format("[{}]\t{}[{}]\t\t# {} lid 7 {}\n", one.to_port, id(one.from),
                                   one.from_port, description(one.from), one.rate);
    }
    std::vector<std::string> records;
    records.reserve(ports.size());
    for (const auto& [name, lines] : ports) {
      records.push_back(fmt::format("\nvendid=0x2c9\n{} {}\t\t# {}\n{}",
                                    is_adapter(name) ? "Ca\t1" : "Switch\t255", id(name), description(name),
                                    lines));
    }
    std::shuffle(records.begin(), records.end(), std::mt19937{seed});
    std::string all = "#\n# Topology file: generated on Thu Jan  1 00:00:00 2026\n#\n";
    for (const std::string& record : records) all += record;
    return all;
  }

  Fabric fabric(unsigned seed = 0) const { return logs::read_fabric("dump", text(seed)); }

  std::vector<Link> links;
  std::map<std::string, std::size_t> guids;
  std::map<std::string, std::string> descriptions;  // Where they differ from the name.

 private:
  static bool is_adapter(const std::string& name) { return name.find(' ') != std::string::npos; }
  std::string id(const std::string& name) const {
    return fmt::format("\"{}-{:016x}\"", is_adapter(name) ? 'H' : 'S', guids.at(name));
  }
  std::string description(const std::string& name) const {
    if (descriptions.contains(name)) return '"' + descriptions.at(name) + '"';
    return is_adapter(name) ? '"' + name + '"' : "\"MF0;" + name + ":MQM9700/U1\"";
  }

  std::map<std::string, int> ports_;
};

inline Run imported(Fabric fabric) {
  Run run{.info = {.source = Source::imported}, .took = Seconds{0}};
  logs::add_fabric(run, std::move(fabric));
  return run;
}

}  // namespace shakedown::dumps
