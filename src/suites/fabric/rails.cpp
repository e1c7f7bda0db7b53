#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "model/collectives.hpp"
#include "model/names.hpp"
#include "model/nccl_adapters.hpp"
#include "model/result_readings.hpp"
#include "suites/fabric/batches.hpp"
#include "suites/fabric/fabric.hpp"

namespace shakedown::suites {
namespace fabric {
namespace {

using Settings = std::map<std::string, std::string>;

constexpr Bytes default_rail_size = 256 * MiB;

// By default NCCL gives a peer two channels of small chunks and one queue pair, which carry a third of a 400G
// port and cannot fill a bond.
Settings rail_environment(const Inventory& inventory) {
  Settings environment{{"NCCL_NCHANNELS_PER_NET_PEER", "8"},
                       {"NCCL_MIN_P2P_NCHANNELS", "8"},
                       {"NCCL_P2P_NET_CHUNKSIZE", "524288"},
                       {"NCCL_IB_QPS_PER_CONNECTION", "4"}};
  // A variable would override the user's nccl.conf. Both ends must also agree on these.
  std::erase_if(environment, [&](const auto& entry) {
    return std::ranges::any_of(inventory.ranks,
                               [&](const Rank& rank) { return rank.settings.contains(entry.first); });
  });
  // Even with no tuning left, rails need workers of their own to be held to their adapters.
  environment["SHAKEDOWN_WORKER"] = "rail";
  return environment;
}

Test rail_test(int gpu, const std::string& obstacle, const Settings& environment, const Options& options) {
  const Bytes size = std::min(options.size().value_or(default_rail_size), default_rail_size);
  return {.name = fmt::format("rail{}_sendrecv", gpu),
          .unit = "GB/s",
          .execution = Execution::worker_per_gpu,
          .gpus = {gpu},
          .expected = fabric::expected_time(size, true),
          .skip = obstacle.empty() ? std::nullopt : std::optional{Skip{.reason = obstacle}},
          .environment = environment,
          .metric = "rails/sendrecv",
          .resource = Resource::nic,
          .tolerance = options.ranks_per_gpu > 1 ? Tolerance::unjudged : Tolerance::link,
          .bytes = size,
          .cell = {"Between hosts, each way", "send and receive", gpu_part(gpu)},
          .params = Json{{"collective", name_of(Collective::sendrecv)}}};
}

// Why NCCL cannot use the GPU's adapter; empty if it can. It would use another, or sockets, and the result
// would be credited to the wrong one.
std::string obstacle_to(const Inventory& inventory, const Host& host, const Gpu& gpu) {
  const Nic* nic = host.find_nic(gpu.nic.value_or(-1));
  if (nic == nullptr) return "";
  if (is_barred_from_nccl(*nic, inventory.ranks.at(static_cast<std::size_t>(gpu.rank)).settings)) {
    return fmt::format(
        "NCCL_IB_HCA keeps NCCL off {}, the adapter of {}; allow it there, or unset the variable",
        nic->device, gpu_part(gpu.index));
  }
  if (nic->active || state_of(*nic).port_state.empty()) return "";
  return fmt::format(
      "the port of {}, the adapter of {}, is not up; if it is not meant to be, leave it out with NCCL_IB_HCA",
      nic->device, gpu_part(gpu.index));
}

// All of a pair's rails run at once, as they do in a real job.
std::vector<Step> plan_rails(const Inventory& inventory, const Options& options) {
  const std::vector<std::size_t> hosts = hosts_with_gpus(inventory);
  const Settings environment = rail_environment(inventory);
  std::vector<std::map<int, std::string>> obstacles(hosts.size());
  for (std::size_t at = 0; at < hosts.size(); ++at) {
    const Host& host = inventory.hosts[hosts[at]];
    for (const Gpu& gpu : host.gpus) obstacles[at][gpu.index] = obstacle_to(inventory, host, gpu);
  }
  std::map<std::pair<int, std::string>, std::shared_ptr<const Test>> tests;
  std::vector<Step> steps;
  for (const Pairs& round : rounds_between(inventory, hosts, options)) {
    Step& step = steps.emplace_back();
    for (const auto& [first, second] : round) {
      for (const auto& [gpu, own] : obstacles[first]) {
        const auto partner = obstacles[second].find(gpu);
        if (partner == obstacles[second].end()) continue;
        const std::string& obstacle = own.empty() ? partner->second : own;
        auto& rail = tests[{gpu, obstacle}];
        if (!rail) rail = std::make_shared<const Test>(rail_test(gpu, obstacle, environment, options));
        step.push_back({rail, {hosts[first], hosts[second]}});
      }
    }
  }
  return steps;
}

#if SHAKEDOWN_HAS_NCCL
// The two hosts may have different names for their adapters, so each worker names its own.
Measurement measure_rail(TaskContext& context) {
  Settings settings;
  if (const char* allowed = std::getenv("NCCL_IB_HCA")) settings["NCCL_IB_HCA"] = allowed;
  const std::string own = nccl_list_of_adapters(context.host, context.gpus.front(), settings);
  if (!own.empty()) setenv("NCCL_IB_HCA", own.c_str(), 1);
  // Where NVLink joins the hosts, NCCL would bypass the NICs. Many sites set this to 1, so it is overridden.
  setenv("NCCL_MNNVL_ENABLE", "0", 1);
  return measure_collective(context);
}
#endif

}  // namespace
}  // namespace fabric

Suite rails_suite() {
  return {.name = "rails",
          .summary = "NCCL send and receive between GPU i of two hosts, which tests each NIC",
          .plan_fleet = fabric::plan_rails,
          .measure_on_gpu = SHAKEDOWN_WITH_NCCL(fabric::measure_rail)};
}

}  // namespace shakedown::suites
