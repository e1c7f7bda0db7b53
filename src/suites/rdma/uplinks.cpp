#include <algorithm>
#include <tuple>

#include "model/partners.hpp"
#include "model/sites.hpp"
#include "suites/rdma/measure.hpp"
#include "suites/rdma/rdma.hpp"
#include "suites/rdma/tests.hpp"

namespace shakedown::suites {
namespace raw_rdma {
namespace {

// The job's working NICs under one leaf.
using Leaf = std::vector<End>;

class UplinkPlanner {
 public:
  UplinkPlanner(const Inventory& inventory, const Options& options)
      : inventory_{inventory}, options_{options}, sites_{inventory}, maker_{options} {
    for (const Host& host : inventory.hosts) {
      std::erase_if(adapters_.emplace_back(adapters_of(inventory, host)),
                    [](const Adapter& adapter) { return adapter.is_secondary || !adapter.left_out.empty(); });
    }
  }

  std::vector<Step> plan() {
    // A sum is held to what its NICs carry in pairs, which the rdma suite measures if it runs.
    if (!options_.suites.empty() && std::ranges::count(options_.suites, "rdma") == 0) add_pairs();
    // Smaller writes do not fill a link.
    if (options_.size().value_or(MiB) < MiB) return std::move(steps_);
    const std::vector<std::vector<Leaf>> groups = group_leaves();
    // Two other leaves are enough to blame a leaf; the third is spare for a second fault.
    const std::size_t partners = options_.profile == Profile::full ? 7 : 3;
    for (std::size_t round = 0; round < partners; ++round) {
      for (const bool is_back : {false, true}) {
        for (const std::vector<Leaf>& group : groups) {
          const std::vector<Pairs> rounds = pair_rounds(group.size(), partners);
          for (const auto& [first, second] : round < rounds.size() ? rounds[round] : Pairs{})
            add_load(group[first], group[second], is_back);
        }
        waves_.move_to(steps_);
      }
    }
    return std::move(steps_);
  }

 private:
  // All of a host's NICs together would outrun its memory, so each uses that of the GPU beside it.
  static End end_of(std::size_t host, const Adapter& adapter) {
    const Gpu* gpu = adapter.gpus.empty() ? nullptr : adapter.gpus.front();
    const bool is_beside = gpu != nullptr && gpu->extra_nics.empty() && gpu->shares_switch_with(*adapter.nic);
    return {host, &adapter, is_beside ? gpu : nullptr};
  }

  void add(Traffic traffic, const End& from, const End& to) {
    if ((from.gpu == nullptr) == (to.gpu == nullptr))
      waves_.add(maker_.task(traffic, {from, to}), traffic, {from, to});
  }

  void add_pairs() {
    std::vector<std::size_t> hosts;
    for (std::size_t host = 0; host < adapters_.size(); ++host) {
      if (!adapters_[host].empty()) hosts.push_back(host);
    }
    for (const Pairs& round : partner_rounds(inventory_, hosts, 3)) {
      for (const auto& [first, second] : round) {
        for (const auto& [one, other] : match_adapters(adapters_[hosts[first]], adapters_[hosts[second]]))
          add(Traffic::write, end_of(hosts[first], *one), end_of(hosts[second], *other));
      }
      waves_.move_to(steps_);
    }
  }

  // Leaves meet others of their rail that share their spines. Those that can fill their uplinks keep to
  // themselves.
  std::vector<std::vector<Leaf>> group_leaves() const {
    std::map<std::tuple<int, bool, int>, std::vector<Leaf>> groups;
    for (int site = 0; site < std::ssize(sites_.all()); ++site) {
      Leaf leaf;
      std::vector<Component> nics;
      for (const Component& nic : sites_[site].ends) {
        for (const Adapter& adapter : adapters_[nic.host]) {
          if (nic.kind != ComponentKind::nic || adapter.nic->index != nic.index) continue;
          leaf.push_back(end_of(nic.host, adapter));
          nics.push_back(nic);
        }
      }
      if (leaf.size() > 1 && !sites_.spines_above(site).empty())
        groups[{sites_[site].pod, sites_.can_fill_uplinks(site, nics), sites_[site].rail}].push_back(
            std::move(leaf));
    }
    // It takes three leaves to tell which is at fault. A dump shows that other rails' leaves can stand in.
    std::map<std::tuple<int, bool, int>, std::vector<Leaf>> joined;
    for (auto& [key, leaves] : groups) {
      const auto [pod, is_full, rail] = key;
      const bool joins_others = leaves.size() < 3 && inventory_.fabric->knows_cables();
      std::ranges::move(leaves, std::back_inserter(joined[{pod, is_full, joins_others ? -1 : rail}]));
    }
    std::vector<std::vector<Leaf>> all;
    all.reserve(joined.size());
    for (auto& [key, leaves] : joined) all.push_back(std::move(leaves));
    return all;
  }

  void add_load(const Leaf& first, Leaf second, bool is_back) {
    // Two rails of one unit have the same hosts, and each meets the next.
    std::ranges::rotate(second, second.begin() + std::ranges::count(second, first.front().host, &End::host));
    for (std::size_t at = 0; at < std::min(first.size(), second.size()); ++at) {
      if (first[at].host != second[at].host)
        add(Traffic::uplinks, is_back ? second[at] : first[at], is_back ? first[at] : second[at]);
    }
  }

  const Inventory& inventory_;
  const Options& options_;
  Sites sites_;
  TaskMaker maker_;
  Waves waves_;
  std::vector<std::vector<Adapter>> adapters_;  // By host.
  std::vector<Step> steps_;
};

std::vector<Step> plan_uplinks(const Inventory& inventory, const Options& options) {
  return UplinkPlanner{inventory, options}.plan();
}

}  // namespace
}  // namespace raw_rdma

Suite uplinks_suite() {
  return {.name = "uplinks",
          .summary = "RDMA writes from all NICs of one leaf switch to another's, where the fabric is known",
          .uses_gpus = false,
          .plan_fleet = raw_rdma::plan_uplinks,
          .measure_on_cpu = raw_rdma::measure,
          .measure_on_gpu = raw_rdma::measure};
}

}  // namespace shakedown::suites
