#include "tests/sim/nccl_choices.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cstdio>

#include "core/text.hpp"
#include "model/nccl_adapters.hpp"
#include "tests/sim/network.hpp"

namespace shakedown::sim {
namespace {

std::string variable(const char* name, const char* otherwise = "") {
  const char* value = std::getenv(name);
  return value != nullptr ? value : otherwise;
}

// The adapters that are up, and that NCCL_IB_HCA allows.
std::vector<std::string> usable_adapters() {
  std::vector<std::string> names;
  for (const Nic& nic : machine().nics) {
    if (nic.rdma && !nic_at(nic.index).has("port_down") && !nic_at(nic.index).has("missing") &&
        !is_barred_from_nccl(nic, {{"NCCL_IB_HCA", variable("NCCL_IB_HCA")}}))
      names.push_back(fmt::format("[{}]{}:1/IB", names.size(), nic.device));
  }
  return names;
}

std::FILE* open_log() {
  if (lower_case(variable("NCCL_DEBUG")) != "info") return nullptr;
  std::FILE* file = std::fopen(variable("NCCL_DEBUG_FILE").c_str(), "w");
  return file != nullptr ? file : stdout;
}

struct Settings {
  std::vector<std::string> adapters = usable_adapters();
  bool uses_sockets = variable("NCCL_IB_DISABLE", "0") != "0" ||
                      lower_case(variable("NCCL_NET")) == "socket" ||
                      (adapters.empty() && variable("NCCL_IB_HCA").starts_with('='));
  bool has_gpudirect = !uses_sockets && variable("NCCL_NET_GDR_LEVEL") != "0" &&
                       lower_case(variable("NCCL_NET_GDR_LEVEL")) != "loc";
  int channels = std::stoi(variable("NCCL_NCHANNELS_PER_NET_PEER", "2"));
  bool allows_nvlink_between_hosts = variable("NCCL_MNNVL_ENABLE") != "0";
  std::string topics = variable("NCCL_DEBUG_SUBSYS", "INIT,BOOTSTRAP,ENV");
  std::FILE* log = open_log();
};

const Settings& settings() {
  static const Settings read;
  return read;
}

void log(const char* topic, const std::string& message) {
  if (settings().log == nullptr || settings().topics.find(topic) == std::string::npos) return;
  fmt::print(settings().log, "{0}:{1}:{1} [0] NCCL INFO {2}\n", scenario().name_of(this_host()), getpid(),
             message);
  std::fflush(settings().log);
}

}  // namespace

double share_left_by_transport() {
  return settings().uses_sockets ? 0.05 : settings().has_gpudirect ? 1 : 0.45;
}

bool allows_nvlink_between_hosts() { return settings().allows_nvlink_between_hosts; }

// Healthy 400G links have read 13.1 and 15.5 GB/s on the default two channels.
double sendrecv_limit_gb_per_s() { return 7.0 * settings().channels; }

void log_connections(const CollectivePace& pace, int rank) {
  const std::string network = settings().uses_sockets ? "Socket" : "IB";
  if (!settings().uses_sockets)
    log("INIT", "NET/IB : Using " + join(settings().adapters, " ") + " [RO]; OOB eth0");
  log("INIT", "Using network " + network);
  const auto count = static_cast<int>(pace.members().size());
  const auto link = [&](int from, int to) {
    return fmt::format("Channel 00/0 : {}[{}] -> {}[{}]", from,
                       pace.members()[static_cast<std::size_t>(from)].gpu, to,
                       pace.members()[static_cast<std::size_t>(to)].gpu);
  };
  const std::string outward = link(rank, (rank + 1) % count);
  if (pace.spans_hosts() && !pace.uses_nics()) log("INIT", outward + " via P2P/MNNVL");
  if (pace.uses_nics() || std::getenv("NCCL_HOSTID") != nullptr) {
    const std::string way = fmt::format("via NET/{}/0{}", network, settings().has_gpudirect ? "/GDRDMA" : "");
    log("INIT", link((rank + count - 1) % count, rank) + " [receive] " + way);
    log("INIT", outward + " [send] " + way);
  }
  if (pace.gpus_on(this_host()) > 1 && std::getenv("NCCL_HOSTID") == nullptr)
    log("INIT", outward + " via P2P/CUMEM");
}

void log_algorithm(const CollectivePace& pace, int rank, Collective collective, Bytes size) {
  static const std::map<Collective, const char*> names{{Collective::all_reduce, "AllReduce"},
                                                       {Collective::all_gather, "AllGather"},
                                                       {Collective::reduce_scatter, "ReduceScatter"},
                                                       {Collective::broadcast, "Broadcast"},
                                                       {Collective::reduce, "Reduce"}};
  if (rank != 0 || !names.contains(collective)) return;
  const bool uses_nvls = collective == Collective::all_reduce && size >= MiB && !pace.uses_nics() &&
                         pace.members().size() > 4 &&
                         scenario().platform.nvls_share > scenario().platform.ring_share;
  log("TUNING",
      fmt::format("{}: {} Bytes -> Algo {} proto {} channel{{Lo..Hi}}={{0..15}}", names.at(collective), size,
                  uses_nvls ? "NVLS" : "RING", size < MiB ? "LL" : "SIMPLE"));
}

}  // namespace shakedown::sim
