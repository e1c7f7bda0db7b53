#include "tests/sim/switches.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <fstream>
#include <limits>

#include "core/error.hpp"
#include "model/fabric.hpp"
#include "tests/sim/collective_exchange.hpp"

namespace shakedown::sim {
namespace {

constexpr std::int64_t not_yet = std::numeric_limits<std::int64_t>::max();

struct OwnFlow {
  NetworkFlow flow{.queue_pairs = 0};
  int open_queue_pairs = 0;
  int earlier_flows = 0;
  std::int64_t began = 0;
  std::optional<std::pair<FatTree, double>> share;  // With the faults that it was worked out for.
};
OwnFlow own;

std::int64_t ticks() { return std::chrono::steady_clock::now().time_since_epoch().count(); }
bool has_switches() { return scenario().fabric.hosts_per_leaf > 0; }

NetworkFlow flow_between(const Part& from, const Part& to, int number) {
  return {.from_host = from.host,
          .from_rail = part_number(from.name, "nic").value(),
          .to_host = to.host,
          .to_rail = part_number(to.name, "nic").value(),
          .demand = 1,
          .hash = std::hash<std::string>{}(fmt::format("{} {} {} {} {} {}", scenario().seed, from.host,
                                                       from.name, to.host, to.name, number))};
}

std::filesystem::path file_of(int host, int nic) {
  return job_folder() / fmt::format("rdma-flow-{}-{}", host, nic);
}

void publish(std::int64_t ended) {
  const NetworkFlow& flow = own.flow;
  const std::filesystem::path draft = job_folder() / fmt::format("rdma-flow-draft-{}", getpid());
  std::ofstream{draft} << fmt::format("{} {} {} {} {} {} {}", getpid(), ended, flow.to_host, flow.to_rail,
                                      flow.demand, flow.queue_pairs, flow.hash);
  std::error_code ignored;  // The job's folder goes when the job is stopped.
  std::filesystem::rename(draft, file_of(flow.from_host, flow.from_rail), ignored);
}

// This worker's comes first.
std::vector<NetworkFlow> overlapping_flows() {
  std::vector<NetworkFlow> flows{own.flow};
  for (int host = 0; host < scenario().hosts; ++host) {
    for (const Nic& nic : board_of(host).host.nics) {
      NetworkFlow flow{host, nic.index};
      pid_t worker = 0;
      std::int64_t ended = 0;
      std::ifstream{file_of(host, nic.index)} >> worker >> ended >> flow.to_host >> flow.to_rail >>
          flow.demand >> flow.queue_pairs >> flow.hash;
      // A worker that died never said that it had ended.
      if (worker != getpid() && (ended == not_yet ? kill(worker, 0) == 0 : ended > own.began))
        flows.push_back(flow);
    }
  }
  return flows;
}

}  // namespace

double share_alone(const Part& from, const Part& to) {
  if (!scenario().plants("slow_switch") && !scenario().plants("uplinks_down")) return 1;
  NetworkFlow flow = flow_between(from, to, 0);
  flow.queue_pairs = 2;
  return scenario().fabric_now().share({flow}, 1).front();
}

void add_queue_pair(const Part& own_nic, const Part& peer) {
  if (!has_switches()) return;
  if (own.open_queue_pairs++ == 0) {
    own.flow = flow_between(own_nic, peer, ++own.earlier_flows);
    own.flow.demand = std::min(own_nic.nic_gb_per_s(), peer.nic_gb_per_s()) / own_nic.port_gb_per_s();
    own.began = ticks();
    own.share.reset();
  }
  own.flow.queue_pairs = own.open_queue_pairs;
  publish(not_yet);
}

void remove_queue_pair() {
  if (has_switches() && --own.open_queue_pairs == 0) publish(ticks());
}

double share_of_own_flow() {
  if (!has_switches()) return std::numeric_limits<double>::infinity();
  const FatTree tree = scenario().fabric_now();
  if (!own.share || own.share->first != tree) own.share = {tree, tree.share(overlapping_flows(), 1).front()};
  return own.share->second;
}

std::string cabling() {
  if (!has_switches())
    throw UsageError{"the scenario has no fabric",
                     R"(give it one, such as "fabric": {"hosts_per_leaf": 4, "uplinks": 4})"};
  std::vector<CabledHost> hosts;
  for (int host = 0; host < scenario().hosts; ++host) {
    hosts.push_back({scenario().name_of(host)});
    for (const Nic& nic : board_of(host).host.nics) {
      if (nic.rdma)
        hosts.back().adapters.push_back(
            {nic.index, nic.device, std::stoull(normal_guid(guid_of(host, nic.index)).value(), nullptr, 16)});
    }
  }
  const double gbit_per_s = 8 * Part{0, nic_part(board_of(0).first_rdma_nic)}.port_gb_per_s();
  return ibnetdiscover_of(scenario().fabric, hosts,
                          gbit_per_s >= 800   ? "XDR"
                          : gbit_per_s >= 400 ? "NDR"
                          : gbit_per_s >= 200 ? "HDR"
                                              : "EDR");
}

}  // namespace shakedown::sim
