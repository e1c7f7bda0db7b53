#include <fmt/core.h>

#include "core/text.hpp"
#include "judge/inspection.hpp"
#include "model/nvlink_domains.hpp"
#include "model/route.hpp"
#include "model/transports.hpp"

namespace shakedown::judge {
namespace {

// TCP over InfiniBand reaches less than this of a fast port's rate, and RDMA several times more.
constexpr double least_share_of_the_fabric = 0.15;
constexpr std::size_t most_evidence = 16;

// The tasks that were held to one rule, of which some broke it. They share a cause, and so one finding.
class Tally {
 public:
  Tally(Inspection& inspection, std::string name, std::string source)
      : inspection_{inspection},
        rule_{.name = std::move(name), .source = std::move(source), .only_warns = true} {}

  void add(std::size_t task, std::size_t host, bool breaks) {
    hosts_[host] |= breaks;
    if (breaks && evidence_.size() < most_evidence && std::ranges::count(evidence_, task) == 0)
      evidence_.push_back(task);
  }

  void report(const std::string& message, const char* fix) {
    std::vector<std::string> names;
    for (const auto& [host, breaks] : hosts_) {
      if (inspection_.log.mismatches(rule_, whole_host(host), breaks))
        names.push_back(inspection_.hosts[host].name);
    }
    if (names.empty()) return;
    const std::string where = names.size() == inspection_.hosts.size() ? "every host" : join_some(names);
    inspection_.add(whole_run, Severity::warn, Kind::setup, fmt::format("on {}, {}", where, message), fix)
        .finding.results = evidence_;
  }

 private:
  Inspection& inspection_;
  Rule rule_;
  std::map<std::size_t, bool> hosts_;
  std::vector<std::size_t> evidence_;
};

// By host, the rate of its fastest RDMA port that is up; 0 without one.
std::vector<double> fastest_ports(const Inspection& inspection) {
  std::vector<double> rates(inspection.hosts.size());
  for (std::size_t host = 0; host < rates.size(); ++host) {
    for (const Nic& nic : inspection.hosts[host].nics) {
      const NicState& state = inspection.evidence.nics[host].at(nic.index).before;
      if (nic.active) rates[host] = std::max(rates[host], state.gbit_per_s.value_or(0));
    }
  }
  return rates;
}

// Between hosts that all have RDMA. Without it, sockets are all there is.
std::vector<std::size_t> tasks_beside_rdma(const Run& run, const std::vector<double>& ports,
                                           Execution execution) {
  std::vector<std::size_t> tasks;
  for (std::size_t index = 0; index < run.tasks.size(); ++index) {
    const Task& task = run.tasks[index];
    if (task.test->execution == execution && task.hosts.size() > 1 &&
        run.results[index].status == Status::measured &&
        std::ranges::all_of(task.hosts, [&](std::size_t host) { return ports[host] > 0; }))
      tasks.push_back(index);
  }
  return tasks;
}

void check_nccl(Inspection& inspection, const std::vector<double>& ports) {
  const Run& run = inspection.evidence.run;
  if (run.info.options.ranks_per_gpu > 1) return;  // They meet over sockets by design.
  Tally sockets{inspection, "NCCL's transport", "RDMA, where the hosts have it"};
  Tally gpudirect{inspection, "GPUDirect RDMA", "NCCL uses it on every rail"};
  for (const std::size_t task : tasks_beside_rdma(run, ports, Execution::worker_per_gpu)) {
    const Transport transport = transport_of(run.results[task]);
    if (!transport.is_known) continue;
    for (const std::size_t host : run.tasks[task].hosts) {
      sockets.add(task, host, transport.uses_sockets);
      if (!transport.uses_sockets && span_of(run.tasks[task]) == Span::nic_pair) {
        gpudirect.add(task, host,
                      std::ranges::count(transport.hosts_without_gpudirect, inspection.hosts[host].name) > 0);
      }
    }
  }
  sockets.report(
      "NCCL used TCP sockets, so its figures say nothing of the RDMA fabric",
      "unset NCCL_IB_DISABLE and NCCL_NET; check that the job can load libibverbs, or the fabric's "
      "NCCL plugin, and open /dev/infiniband");
  gpudirect.report(
      "NCCL's rails went through host memory, without GPUDirect RDMA",
      "load nvidia-peermem or use the open kernel driver, and check NCCL_NET_GDR_LEVEL; a virtual "
      "machine may need its provider's NCCL_TOPO_FILE");
}

// NCCL says nothing when it finds no use for the NVLinks between hosts.
void check_nccl_in_domains(Inspection& inspection) {
  const Run& run = inspection.evidence.run;
  const NvlinkDomains& domains = inspection.evidence.domains;
  if (domains.all().empty()) return;
  Tally tally{inspection, "NCCL's transport inside an NVLink domain", "NVLink"};
  for (std::size_t index = 0; index < run.tasks.size(); ++index) {
    const Task& task = run.tasks[index];
    if (!domains.could_carry(task) || run.results[index].status != Status::measured) continue;
    for (const std::size_t host : task.hosts)
      tally.add(index, host, !domains.carried(task, run.results[index]));
  }
  tally.report(
      "NCCL used the NICs inside an NVLink domain, so its figures say nothing of NVLink between hosts",
      "use NCCL 2.25 or newer, and do not set NCCL_MNNVL_ENABLE or NCCL_CUMEM_ENABLE to 0");
}

// The speed gives it away too: in older runs, and where MPI took a management port's RDMA.
void check_mpi(Inspection& inspection, const std::vector<double>& ports) {
  const Run& run = inspection.evidence.run;
  std::vector<std::size_t> tasks = tasks_beside_rdma(run, ports, Execution::ranks);
  std::erase_if(tasks, [&](std::size_t task) { return run.tasks[task].test->bytes < MiB; });
  if (tasks.empty() || run.info.started.empty()) return;
  const std::size_t best =
      std::ranges::max(tasks, {}, [&](std::size_t task) { return run.results[task].value; });
  const double port = std::min(ports[run.tasks[best].hosts.front()], ports[run.tasks[best].hosts.back()]);
  const bool is_too_slow = run.results[best].value < least_share_of_the_fabric * port / 8;
  Tally tally{inspection, "MPI's transport", "RDMA, where the hosts have it"};
  bool saw_sockets = false;
  for (const std::size_t task : tasks) {
    const bool uses_sockets = transport_of(run.results[task]).uses_sockets;
    saw_sockets |= uses_sockets;
    for (const std::size_t host : run.tasks[task].hosts) tally.add(task, host, uses_sockets || is_too_slow);
  }
  tally.report(saw_sockets
                   ? fmt::format("MPI ran over TCP, so the fabric of {} Gbit/s RDMA ports was not used", port)
                   : fmt::format("MPI reached at most {} GB/s beside {} Gbit/s RDMA ports, so the fabric "
                                 "was probably not used",
                                 format_value(run.results[best].value), port),
               "use an MPI that has UCX or libfabric turned on; Debian's Open MPI needs `--mca pml ucx`");
}

}  // namespace

void inspect_transports(Inspection& inspection) {
  const std::vector<double> ports = fastest_ports(inspection);
  check_nccl(inspection, ports);
  check_nccl_in_domains(inspection);
  check_mpi(inspection, ports);
}

}  // namespace shakedown::judge
