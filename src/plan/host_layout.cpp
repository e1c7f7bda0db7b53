#include "plan/host_layout.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "core/error.hpp"
#include "core/text.hpp"
#include "plan/nic_choice.hpp"

namespace shakedown::plan {
namespace {

using Reports = std::vector<const RankReport*>;

template <typename Items, typename Cost>
auto& cheapest(Items& items, Cost cost) {
  return *std::min_element(items.begin(), items.end(),
                           [&](const auto& left, const auto& right) { return cost(left) < cost(right); });
}

void keep_granted_cpus(Host& host, const Reports& reports) {
  std::set<int> granted;
  for (const RankReport* report : reports) {
    if (report->granted_cpus.empty()) return;
    granted.insert(report->granted_cpus.begin(), report->granted_cpus.end());
  }
  for (NumaNode& node : host.numa_nodes) {
    for (Cpus& core : node.cores) std::erase_if(core, [&](int cpu) { return !granted.contains(cpu); });
    std::erase_if(node.cores, [](const Cpus& core) { return core.empty(); });
  }
}

// Numbers count the unseen GPUs too, so that gpu3 is the same slot whatever is hidden or broken.
void join_gpus(Host& host, const Reports& reports) {
  std::map<std::string, Gpu> by_uuid;
  for (const RankReport* report : reports) {
    for (const Gpu& seen : report->probe.gpus)
      by_uuid.try_emplace(seen.uuid, seen).first->second.visible_to.push_back(report->rank);
  }
  for (auto& [uuid, gpu] : by_uuid) {
    for (const UnseenGpu& on_bus : host.unseen_gpus) {
      if (on_bus.pci == gpu.pci)
        std::tie(gpu.numa, gpu.link_gb_per_s, gpu.bridges) =
            std::tie(on_bus.numa, on_bus.link_gb_per_s, on_bus.bridges);
    }
    gpu.peers.clear();
    host.gpus.push_back(std::move(gpu));
  }
  std::erase_if(host.unseen_gpus, [&](const UnseenGpu& on_bus) {
    return std::any_of(host.gpus.begin(), host.gpus.end(),
                       [&](const Gpu& gpu) { return gpu.pci == on_bus.pci; });
  });

  const auto in_pci_order = [](const PciDevice& left, const PciDevice& right) {
    return pci_before(left.pci, right.pci);
  };
  std::stable_sort(host.gpus.begin(), host.gpus.end(), in_pci_order);
  std::vector<PciDevice*> all;
  all.reserve(host.gpus.size() + host.unseen_gpus.size());
  for (Gpu& gpu : host.gpus) all.push_back(&gpu);
  for (UnseenGpu& gpu : host.unseen_gpus) all.push_back(&gpu);
  std::stable_sort(all.begin(), all.end(), [&](const PciDevice* left, const PciDevice* right) {
    return in_pci_order(*left, *right);
  });
  for (std::size_t index = 0; index < all.size(); ++index) all[index]->index = static_cast<int>(index);
}

Gpu& with_uuid(Host& host, const std::string& uuid) {
  return *std::find_if(host.gpus.begin(), host.gpus.end(), [&](const Gpu& gpu) { return gpu.uuid == uuid; });
}

void join_peer_links(Host& host, const Reports& reports) {
  for (const RankReport* report : reports) {
    for (const Gpu& seen : report->probe.gpus) {
      Gpu& gpu = with_uuid(host, seen.uuid);
      for (PeerLink link : seen.peers) {
        link.gpu = with_uuid(host, report->probe.gpus.at(static_cast<std::size_t>(link.gpu)).uuid).index;
        if (gpu.link_to(link.gpu) == nullptr) gpu.peers.push_back(std::move(link));
      }
    }
  }
}

std::vector<int> nodes_with_cores(const Host& host) {
  std::vector<int> ids;
  for (const NumaNode& node : host.numa_nodes) {
    if (!node.cores.empty()) ids.push_back(node.id);
  }
  if (ids.empty())
    throw UsageError{printable(host.name) + " gives this job no CPU", "give the job a whole node"};
  return ids;
}

// Deals the cores of each node out among those who share it. With too few, cores are shared.
void share_cores(const std::vector<Binding*>& bindings) {
  std::map<int, std::vector<Binding*>> by_node;
  for (Binding* binding : bindings) by_node[binding->cpu_numa].push_back(binding);
  for (const auto& [node, sharers] : by_node) {
    for (std::size_t place = 0; place < sharers.size(); ++place) {
      std::vector<Cpus>& cores = sharers[place]->cores;
      const std::size_t first = cores.size() * place / sharers.size();
      cores.resize(std::max(first + 1, cores.size() * (place + 1) / sharers.size()));
      cores.erase(cores.begin(), cores.begin() + static_cast<std::ptrdiff_t>(first));
    }
  }
}

void bind_gpus(Host& host) {
  const std::vector<int> nodes = nodes_with_cores(host);
  std::vector<Binding*> bindings;
  for (Gpu& gpu : host.gpus) {
    gpu.binding =
        host.binding_on(gpu.numa.value_or(nodes[bindings.size() * nodes.size() / host.gpus.size()]));
    bindings.push_back(&gpu.binding);
  }
  share_cores(bindings);
}

// Nodes with GPUs get a rank first, spread over the packages; then every other node; then the rest follow
// the GPUs.
std::vector<int> nodes_for_ranks(const Host& host, std::size_t count) {
  const std::vector<int> nodes = nodes_with_cores(host);
  std::map<int, double> gpus_on;
  for (const Gpu& gpu : host.gpus) ++gpus_on[gpu.binding.cpu_numa];
  std::map<int, double> ranks_on;
  std::map<int, int> ranks_in_package;
  std::vector<int> chosen;
  while (chosen.size() < count) {
    const int best = cheapest(nodes, [&](int id) {
      const double ranks = ranks_on[id];
      const double gpus_waiting = ranks < gpus_on[id] ? gpus_on[id] / (ranks + 1) : 0;
      return std::tuple{ranks > 0,
                        ranks > 0          ? -gpus_waiting
                        : gpus_waiting > 0 ? -1.0
                                           : 0.0,
                        ranks, ranks_in_package[host.find_numa(id)->package]};
    });
    chosen.push_back(best);
    ++ranks_on[best];
    ++ranks_in_package[host.find_numa(best)->package];
  }
  std::sort(chosen.begin(), chosen.end());
  return chosen;
}

std::vector<Rank> bind_ranks(Host& host, const Reports& reports) {
  const std::vector<int> nodes = nodes_for_ranks(host, reports.size());
  std::vector<Rank> ranks;
  for (const RankReport* report : reports) {
    int node = nodes[ranks.size()];
    // The launcher chose this rank's GPUs, so the rank goes to them.
    const auto& seen = report->probe.gpus;
    if (!seen.empty() && seen.size() < host.gpus.size())
      node = with_uuid(host, seen.front().uuid).binding.cpu_numa;
    ranks.push_back({.rank = report->rank,
                     .binding = host.binding_on(node),
                     .inherited_cpus = report->inherited_cpus,
                     .settings = report->settings});
    host.ranks.push_back(report->rank);
  }
  std::vector<Binding*> bindings;
  bindings.reserve(ranks.size());
  for (Rank& rank : ranks) bindings.push_back(&rank.binding);
  share_cores(bindings);
  for (Rank& rank : ranks) rank.cpus = rank.binding.cpus();
  return ranks;
}

void choose_owners(Host& host, const std::vector<Rank>& ranks) {
  std::map<int, int> owned;
  for (Gpu& gpu : host.gpus) {
    const std::vector<int>& order = host.find_numa(gpu.binding.cpu_numa)->neighbours;
    gpu.rank = cheapest(ranks, [&](const Rank& rank) {
                 const bool blind = std::find(gpu.visible_to.begin(), gpu.visible_to.end(), rank.rank) ==
                                    gpu.visible_to.end();
                 const auto distance =
                     rank.binding.cpu_numa == gpu.binding.cpu_numa
                         ? -1
                         : std::find(order.begin(), order.end(), rank.binding.cpu_numa) - order.begin();
                 return std::tuple{blind, distance, owned[rank.rank]};
               }).rank;
    ++owned[gpu.rank];
  }
}

}  // namespace

Host lay_out_host(const Reports& reports, std::vector<Rank>& ranks) {
  Host host = reports.front()->machine.value();
  keep_granted_cpus(host, reports);
  join_gpus(host, reports);
  join_peer_links(host, reports);
  bind_gpus(host);
  const std::vector<Rank> own_ranks = bind_ranks(host, reports);
  choose_owners(host, own_ranks);
  choose_nics(host, reports.front()->settings);
  for (const RankReport* report : reports) {
    host.versions.insert(report->probe.versions.begin(), report->probe.versions.end());
    if (host.gpus.empty() && host.no_gpu_reason.empty()) host.no_gpu_reason = report->probe.no_gpu_reason;
  }
  ranks.insert(ranks.end(), own_ranks.begin(), own_ranks.end());
  return host;
}

}  // namespace shakedown::plan
