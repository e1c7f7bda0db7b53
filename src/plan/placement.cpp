#include "plan/placement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "core/error.hpp"
#include "core/text.hpp"
#include "model/fabric_adapters.hpp"
#include "model/nccl_adapters.hpp"
#include "plan/chosen_gpus.hpp"
#include "plan/host_layout.hpp"

namespace shakedown::plan {
namespace {

constexpr const char* whole_node_launch =
    "launch with `mpirun --bind-to none --map-by ppr:1:socket`, or `srun -K --mpi=pmix --exclusive "
    "--cpu-bind=none "
    "--gpus-per-node=N --gpu-bind=none`";

void require_one_version(const std::vector<RankReport>& reports) {
  for (const RankReport& report : reports) {
    if (report.version == reports.front().version) continue;
    throw UsageError{fmt::format("rank {} runs Shakedown {}, but rank 0 runs {}", report.rank,
                                 printable(report.version), reports.front().version),
                     "install the same build on every host, or run it from a shared file system"};
  }
}

// Sites bar their storage adapters on purpose, so barred ones are named only where GPUs must share the rest.
std::vector<std::string> adapters_left_idle(const Host& host, const RankReport& report) {
  std::set<int> used;
  bool shared = false;
  for (const Gpu& gpu : host.gpus) shared |= gpu.nic && !used.insert(*gpu.nic).second;
  std::vector<std::string> idle;
  for (const Nic* nic : shared ? fabric_adapters(host, {}) : std::vector<const Nic*>{}) {
    if (!used.contains(nic->index) && is_barred_from_nccl(*nic, report.settings)) idle.push_back(nic->device);
  }
  return idle;
}

void note_launch_oddities(const Host& host, std::size_t index, const std::vector<const RankReport*>& reports,
                          const Options& options, std::vector<Finding>& notes) {
  const auto warn = [&](std::string part, std::string message, std::string fix) {
    notes.push_back(
        {.host = index, .part = std::move(part), .message = std::move(message), .fix = std::move(fix)});
  };
  const auto count_cores = [](const Host& of) {
    return std::accumulate(of.numa_nodes.begin(), of.numa_nodes.end(), std::size_t{0},
                           [](std::size_t sum, const NumaNode& node) { return sum + node.cores.size(); });
  };
  const std::size_t cores = count_cores(host);
  const std::size_t all_cores = count_cores(reports.front()->machine.value());
  const auto nodes =
      static_cast<std::size_t>(std::count_if(host.numa_nodes.begin(), host.numa_nodes.end(),
                                             [](const NumaNode& node) { return !node.cores.empty(); }));
  const std::string ranks = count_of(reports.size(), "rank");
  if (reports.size() > cores)
    warn("", fmt::format("{} share {}, which can lower the figures", ranks, count_of(cores, "core")),
         whole_node_launch);
  else if (cores < all_cores)
    warn(
        "",
        fmt::format("the launcher grants only {} of {} cores, which can lower the figures", cores, all_cores),
        whole_node_launch);
  const std::size_t ranks_for_a_test = options.test_handles.empty() ? 0 : 2;
  if (!host.gpus.empty() && reports.size() > std::max({host.gpus.size(), nodes, ranks_for_a_test})) {
    warn("",
         fmt::format("{} for {}: each GPU has one owner, and the other ranks idle", ranks,
                     count_of(host.gpus.size(), "GPU")),
         "one rank for each NUMA node is enough");
  }
  for (const Gpu& gpu : host.gpus) {
    if (!gpu.numa) continue;
    if (gpu.binding.cpu_numa != *gpu.numa) {
      warn(gpu_part(gpu.index),
           fmt::format("the job has no core on this GPU's NUMA node {}, so it is driven from node {} and its "
                       "results are not local",
                       *gpu.numa, gpu.binding.cpu_numa),
           whole_node_launch);
    } else if (gpu.binding.memory_numa != *gpu.numa) {
      warn(gpu_part(gpu.index),
           fmt::format("this GPU's NUMA node {} has no memory for the job, so it uses that of node {}",
                       *gpu.numa, gpu.binding.memory_numa),
           "if the node should have memory, check its DIMMs and the job's cpuset");
    }
  }
  if (const auto idle = adapters_left_idle(host, *reports.front()); !idle.empty()) {
    warn("", fmt::format("NCCL_IB_HCA leaves {} untested, while GPUs share other adapters", join_some(idle)),
         "allow every adapter of the GPUs' fabric there, or unset the variable");
  }
  for (const RankReport* report : reports) {
    if (!report->probe.fault) continue;
    notes.push_back({.severity = Severity::fail,
                     .kind = *report->probe.fault,
                     .host = index,
                     .message = "listing the GPUs failed: " + report->probe.no_gpu_reason,
                     .fix = "run nvidia-smi on this host, and look for Xid lines in its kernel log"});
    break;
  }
}

// A launcher that copies its environment to every host gives them all the name of the first.
void forget_shared_slurm_names(std::vector<Host>& hosts) {
  std::map<std::string, int> uses;
  for (const Host& host : hosts) ++uses[host.slurm_node];
  for (Host& host : hosts) {
    if (uses[host.slurm_node] > 1) host.slurm_node.clear();
  }
}

}  // namespace

Inventory place(const std::vector<RankReport>& reports, const Options& options, std::vector<Finding>& notes) {
  require_one_version(reports);
  std::map<int, std::vector<const RankReport*>> by_host;
  for (const RankReport& report : reports) by_host[report.first_on_host].push_back(&report);

  Inventory inventory;
  std::set<std::string> names;
  for (const auto& [first_rank, own_reports] : by_host) {
    const std::size_t index = inventory.hosts.size();
    const std::size_t earlier_ranks = inventory.ranks.size();
    Host host = lay_out_host(own_reports, inventory.ranks);
    for (std::size_t rank = earlier_ranks; rank < inventory.ranks.size(); ++rank)
      inventory.ranks[rank].host = index;
    if (options.host_only) host.unseen_gpus.clear();
    const std::string label = host.name;
    for (int copy = 2; !names.insert(host.name).second; ++copy) host.name = fmt::format("{}#{}", label, copy);
    note_launch_oddities(host, index, own_reports, options, notes);
    keep_chosen_gpus(host, options.gpus);
    inventory.hosts.push_back(std::move(host));
  }
  forget_shared_slurm_names(inventory.hosts);
  std::sort(inventory.ranks.begin(), inventory.ranks.end(),
            [](const Rank& left, const Rank& right) { return left.rank < right.rank; });
  return inventory;
}

std::vector<RankReport> imagine_reports(const Host& machine, Probe probe, int hosts,
                                        std::optional<int> ranks_per_host) {
  if (probe.gpus.empty()) {
    for (const UnseenGpu& on_bus : machine.unseen_gpus) {
      Gpu gpu{on_bus};
      gpu.uuid = on_bus.pci;
      for (const UnseenGpu& other : machine.unseen_gpus) {
        if (other.index != on_bus.index)
          gpu.peers.push_back({.gpu = other.index, .accessible = true, .kind = "unknown"});
      }
      probe.gpus.push_back(std::move(gpu));
    }
  }
  const int each = ranks_per_host.value_or(
      static_cast<int>(std::count_if(machine.numa_nodes.begin(), machine.numa_nodes.end(),
                                     [](const NumaNode& node) { return !node.cores.empty(); })));
  constexpr long most_ranks = 1 << 17;
  if (static_cast<long>(hosts) * each > most_ranks) {
    throw UsageError{fmt::format("{} hosts of {} ranks are more than {} ranks", hosts, each, most_ranks),
                     "lower --hosts or --ranks-per-host"};
  }
  std::vector<RankReport> reports;
  for (int rank = 0; rank < hosts * each; ++rank) {
    RankReport& report =
        reports.emplace_back(RankReport{.rank = rank, .first_on_host = rank - rank % each, .probe = probe});
    if (rank % each != 0) continue;
    report.machine = machine;
    if (hosts > 1 || machine.name.empty()) report.machine->name = fmt::format("node{}", rank / each + 1);
  }
  return reports;
}

}  // namespace shakedown::plan
