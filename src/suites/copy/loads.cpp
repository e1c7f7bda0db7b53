#include "suites/copy/loads.hpp"

#include <fmt/core.h>

namespace shakedown::suites::copy {
namespace {

// A root port, and the two ports of a switch.
constexpr std::size_t bridges_with_a_switch = 3;

class Loads {
 public:
  explicit Loads(const Host& host) : host_{host} {}

  void add_host_copy(const Gpu& gpu, int numa) {
    add_uplink(gpu);
    add_memory(numa);
    add_way_between(gpu.numa, numa);
  }

  void add_peer_copy(const Gpu& from, const Gpu& to) {
    const PeerLink* link = from.link_to(to.index);
    if (link != nullptr && link->kind.starts_with("nv")) return;
    // Even under one switch, ACS may send the data through the root port. That shares the CPU's mesh with
    // the node's memory.
    for (const Gpu* end : {&from, &to}) {
      add_uplink(*end);
      if (end->numa) add_memory(*end->numa);
    }
    add_way_between(from.numa, to.numa);
  }

  std::vector<std::string> names;

 private:
  void add_memory(int numa) { names.push_back(fmt::format("memory of numa{}", numa)); }

  void add_uplink(const Gpu& gpu) {
    // A virtual machine often hides the switch that two GPUs share.
    names.push_back(gpu.bridges.size() >= bridges_with_a_switch
                        ? "uplink " + gpu.bridges.front()
                        : fmt::format("uplinks of numa{}", gpu.numa.value_or(-1)));
  }

  void add_way_between(std::optional<int> first, std::optional<int> second) {
    const NumaNode* from = host_.find_numa(first.value_or(-1));
    const NumaNode* to = host_.find_numa(second.value_or(-1));
    if (from != nullptr && from == to) return;
    const bool is_known = from != nullptr && to != nullptr;
    if (!is_known || from->package != to->package) names.emplace_back("link between sockets");
    for (const NumaNode& node : host_.numa_nodes) {
      if (!is_known) add_memory(node.id);
      if (!is_known || node.package == from->package || node.package == to->package)
        names.push_back(fmt::format("mesh of socket {}", node.package));
    }
  }

  const Host& host_;
};

}  // namespace

std::vector<std::string> loads_of(const Route& route, const Host& host) {
  Loads loads{host};
  for (const Leg& leg : route.legs) {
    const Gpu& driver = *host.find_gpu(leg.driver);
    if (leg.from == copy::host || leg.to == copy::host) {
      loads.add_host_copy(driver, route.numa.value_or(driver.binding.memory_numa));
    } else if (leg.from != leg.to) {
      loads.add_peer_copy(*host.find_gpu(leg.from), *host.find_gpu(leg.to));
    }
  }
  return std::move(loads.names);
}

}  // namespace shakedown::suites::copy
