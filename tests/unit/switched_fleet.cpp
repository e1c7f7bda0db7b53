#include "switched_fleet.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <random>

#include "model/fabric.hpp"
#include "model/nic_ends.hpp"

namespace shakedown::fleets {
namespace {

// perftest gives 392 Gbit/s on a port of 400.
constexpr double port_gb_per_s = 49;

Fabric fabric_of(const Inventory& inventory, const sim::FatTree& tree, View view) {
  const bool is_dump = view == View::dump;
  Fabric fabric{is_dump ? FabricSource::dump : FabricSource::slurm_tree, "the fabric"};
  const std::size_t spines = is_dump ? static_cast<std::size_t>(tree.spines) : 1;
  for (std::size_t spine = 0; spine < spines; ++spine)
    fabric.switches.push_back({.name = sim::FatTree::spine_name(static_cast<int>(spine)), .level = 1});
  std::map<std::size_t, int> ports;
  const auto join = [&](bool from_adapter, std::size_t from, std::size_t to) {
    fabric.cables.push_back({from_adapter, from, to, from_adapter ? 1 : ++ports[from], ++ports[to],
                             is_dump ? 4 : 0, is_dump ? "NDR" : ""});
  };
  std::map<std::string, std::size_t> leaves;
  for (std::size_t index = 0; index < inventory.hosts.size(); ++index) {
    const Host& host = inventory.hosts[index];
    for (const Nic& nic : std::span{host.nics}.first(is_dump ? host.nics.size() : 1)) {
      std::string name = tree.leaf_of(static_cast<int>(index), nic.index);
      if (!is_dump) name.erase(name.find('_'));
      const auto [leaf, is_new] = leaves.try_emplace(name, fabric.switches.size());
      if (is_new) fabric.switches.push_back({.name = name});
      for (int uplink = 0; is_new && uplink < (is_dump ? tree.uplinks : 1); ++uplink)
        join(false, leaf->second, static_cast<std::size_t>(uplink) % spines);
      join(true, fabric.adapters.size(), leaf->second);
      fabric.adapters.push_back(
          {.host_name = host.name, .device = nic.device, .host = index, .nic = nic.index});
    }
  }
  return fabric;
}

class Switches {
 public:
  explicit Switches(const SwitchedFleet& fleet) : fleet_{fleet}, random_{fleet.seed} {}

  // A task is as fast as its slowest flow.
  void operator()(const Run& /*run*/, std::span<const Task> step, std::span<Result> results) {
    flows_.clear();
    owners_.clear();
    for (std::size_t at = 0; at < step.size(); ++at) {
      if (step[at].hosts.size() < 2 || step[at].test->lower_is_better ||
          results[at].status != Status::measured)
        continue;
      add_flows(step[at], results[at].value);
      owners_.resize(flows_.size(), at);
    }
    const std::vector<double> rates = fleet_.tree.share(flows_, port_gb_per_s);
    std::vector<double> shares(step.size(), 1);
    for (std::size_t flow = 0; flow < rates.size(); ++flow)
      shares[owners_[flow]] = std::min(shares[owners_[flow]], rates[flow] / flows_[flow].demand);
    for (std::size_t at = 0; at < step.size(); ++at) {
      if (shares[at] < 0.999)
        results[at].value *= shares[at] * (1 + fleet_.noise * 1.2533 / 3 * normal_(random_));
    }
  }

 private:
  void add(const Task& task, std::size_t from, std::size_t to, std::pair<int, int> rails, double demand,
           int queue_pairs) {
    flows_.push_back({static_cast<int>(task.hosts[from]), rails.first, static_cast<int>(task.hosts[to]),
                      rails.second, demand, fleet_.routes_are_static ? 1 : queue_pairs, random_()});
  }

  // MPI has one queue pair for a peer, and NCCL two. Rails ask NCCL for more.
  void add_flows(const Task& task, double value) {
    const Test& test = *task.test;
    if (!test.nics.empty()) {
      const auto [shape, is_new] = shapes_.try_emplace(&test);
      if (is_new) shape->second = test.params.parse().value("queue_pairs", 4);
      const std::pair rails{nic_of_member(test, 0), nic_of_member(test, 1)};
      add(task, 0, 1, rails, value, shape->second);
      if (!test.metric.starts_with("uplinks"))
        add(task, 1, 0, {rails.second, rails.first}, value, shape->second);
      return;
    }
    const auto gpus = static_cast<int>(fleet_.inventory.hosts.front().gpus.size());
    const bool is_collective = test.execution == Execution::worker_per_gpu && test.gpus.empty();
    for (std::size_t from = 0; from < task.hosts.size(); ++from) {
      const std::size_t to = (from + 1) % task.hosts.size();
      for (int rail = 0; is_collective && rail < gpus; ++rail)
        add(task, from, to, {rail, rail}, value > port_gb_per_s ? value / gpus : value, 2);
      if (!test.gpus.empty()) add(task, from, to, {test.gpus[0], test.gpus[0]}, value, 8);
      if (test.execution == Execution::ranks) add(task, from, to, {0, 0}, value, 1);
    }
  }

  const SwitchedFleet& fleet_;
  std::mt19937_64 random_;
  std::normal_distribution<double> normal_;
  std::map<const Test*, int> shapes_;
  std::vector<sim::NetworkFlow> flows_;
  std::vector<std::size_t> owners_;
};

}  // namespace

SwitchedFleet::SwitchedFleet(int hosts, int gpus, sim::FatTree cabled, View view,
                             std::vector<std::string> suites, Profile profile)
    : Fleet{hosts, {.gpus = gpus, .gpu_model = "H100"}, {.profile = profile, .suites = std::move(suites)}},
      tree{std::move(cabled)} {
  if (view != View::none) inventory.fabric = std::make_shared<const Fabric>(fabric_of(inventory, tree, view));
}

Run SwitchedFleet::run() const {
  Fleet fleet = *this;
  fleet.contention = Switches{*this};
  return fleet.run();
}

}  // namespace shakedown::fleets
