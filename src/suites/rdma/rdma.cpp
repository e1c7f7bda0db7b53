#include "suites/rdma/rdma.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/partners.hpp"
#include "suites/rdma/measure.hpp"
#include "suites/rdma/tests.hpp"

namespace shakedown::suites {
namespace raw_rdma {
namespace {

enum class Memory { host, gpu };

// Rounds of disjoint pairs, as indexes into Inventory::hosts, in which each of `hosts` meets `partners`
// others.
std::vector<Pairs> choose_partners(const Inventory& inventory, const std::vector<std::size_t>& hosts,
                                   std::size_t partners) {
  std::vector<Pairs> rounds = partner_rounds(inventory, hosts, partners);
  for (Pairs& round : rounds) {
    for (auto& [first, second] : round) std::tie(first, second) = std::pair{hosts[first], hosts[second]};
  }
  return rounds;
}

bool is_tested(const Adapter& adapter) { return adapter.left_out.empty(); }

class Planner {
 public:
  Planner(const Inventory& inventory, const Options& options) : maker_{options} {
    for (const Host& host : inventory.hosts) {
      adapters_.push_back(adapters_of(inventory, host));
      if (!adapters_.back().empty()) hosts_.push_back(adapters_.size() - 1);
    }
    // Two different good partners are enough to blame an adapter; the third is spare for a second fault.
    const bool is_full = options.profile == Profile::full;
    const std::vector<Pairs> several = choose_partners(inventory, hosts_, is_full ? 6 : 3);
    const std::vector<Pairs> few = choose_partners(inventory, hosts_, is_full ? 3 : 1);
    // From the inside out, so that a part that breaks a narrow test is left out of the wider ones.
    for (const Memory memory : {Memory::host, Memory::gpu}) add_loopbacks(memory);
    if (inventory.hosts.size() == 1) add_pairs_in_host();
    for (const Memory memory : {Memory::host, Memory::gpu}) add_pairs(Traffic::write, memory, several);
    for (const Traffic traffic : {Traffic::both_ways, Traffic::latency}) {
      for (const Memory memory : {Memory::host, Memory::gpu}) add_pairs(traffic, memory, few);
    }
    add_what_is_left_out();
  }

  std::vector<Step> steps;

 private:
  void add(Traffic traffic, const std::vector<End>& ends) {
    waves_.add(maker_.task(traffic, ends), traffic, ends);
  }

  void add_loopbacks(Memory memory) {
    for (const std::size_t host : hosts_) {
      for (const Adapter& adapter : adapters_[host]) {
        if (!is_tested(adapter)) continue;
        for (const Gpu* gpu : memory == Memory::gpu ? adapter.gpus : std::vector<const Gpu*>{nullptr})
          add(Traffic::write, {{host, &adapter, gpu}});
      }
    }
    waves_.move_to(steps);
  }

  // A host on its own can try its cables only against each other.
  void add_pairs_in_host() {
    const Adapter* waiting = nullptr;
    for (const Adapter& adapter : adapters_.front()) {
      if (!is_tested(adapter)) continue;
      const bool are_alike = waiting != nullptr && waiting->link_layer == adapter.link_layer &&
                             waiting->is_secondary == adapter.is_secondary;
      if (are_alike) add(Traffic::write, {{0, waiting}, {0, &adapter}});
      waiting = are_alike ? nullptr : &adapter;
    }
    waves_.move_to(steps);
  }

  // A spare port may be down. One that a GPU needs, or a host's last, leaves a gap in the results.
  bool is_missed(std::size_t host, const Adapter& adapter) const {
    return adapter.is_down && (!adapter.gpus.empty() || std::ranges::none_of(adapters_[host], is_tested));
  }

  void add_pair(Traffic traffic, Memory memory, End first, End second) {
    const auto keeps_its_place = [&](const End& end) {
      // The other kinds have too few partners to make up for one that is down.
      if (traffic != Traffic::write) return is_tested(*end.adapter) && !end.adapter->is_secondary;
      return is_tested(*end.adapter) || is_missed(end.host, *end.adapter);
    };
    if (!keeps_its_place(first) || !keeps_its_place(second)) return;
    if (!is_tested(*first.adapter) && !is_tested(*second.adapter)) return;
    paired_.insert({first.adapter, second.adapter});
    if (memory == Memory::host) return add(traffic, {first, second});
    for (std::size_t at = 0; at < std::min(first.adapter->gpus.size(), second.adapter->gpus.size()); ++at) {
      first.gpu = first.adapter->gpus[at];
      second.gpu = second.adapter->gpus[at];
      add(traffic, {first, second});
    }
  }

  void add_pairs(Traffic traffic, Memory memory, const std::vector<Pairs>& rounds) {
    for (const Pairs& round : rounds) {
      for (const auto& [first, second] : round) {
        for (const auto& [one, other] : match_adapters(adapters_[first], adapters_[second]))
          add_pair(traffic, memory, {first, one}, {second, other});
      }
      waves_.move_to(steps);
    }
  }

  void add_what_is_left_out() {
    Step step;
    for (std::size_t host = 0; host < adapters_.size(); ++host) {
      if (adapters_[host].empty())
        step.push_back(maker_.not_applicable(host, "rdma_ports", "this host has no InfiniBand or RoCE port"));
      for (const Adapter& adapter : adapters_[host]) {
        if (is_tested(adapter) && (paired_.contains(&adapter) || adapters_.size() == 1)) continue;
        step.push_back(maker_.not_applicable(
            host, "rdma_port_" + nic_part(adapter.nic->index),
            is_tested(adapter) ? fmt::format("no partner has a port to match {}, so its cable is not tested",
                                             adapter.nic->device)
                               : adapter.left_out));
      }
    }
    if (!step.empty()) steps.push_back(std::move(step));
  }

  TaskMaker maker_;
  Waves waves_;
  std::vector<std::vector<Adapter>> adapters_;  // By host.
  std::vector<std::size_t> hosts_;              // Those that have any.
  std::set<const Adapter*> paired_;
};

std::vector<Step> plan(const Inventory& inventory, const Options& options) {
  return Planner{inventory, options}.steps;
}

}  // namespace

#if !SHAKEDOWN_HAS_VERBS
Measurement measure(TaskContext& /*context*/) {
  throw NotRun{"this build lacks libibverbs", "install libibverbs-dev, and build again"};
}
#endif

}  // namespace raw_rdma

Suite rdma_suite() {
  return {.name = "rdma",
          .summary = "raw RDMA writes on every NIC, from host and GPU memory, in loopback and between hosts",
          .uses_gpus = false,
          .plan_fleet = raw_rdma::plan,
          .measure_on_cpu = raw_rdma::measure,
          .measure_on_gpu = raw_rdma::measure};
}

}  // namespace shakedown::suites
