#include "suites/health/health.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "model/serialize.hpp"
#include "topology/nic_state.hpp"

namespace shakedown::suites {
namespace health {
namespace {

std::vector<Round> plan(const Host& host, const Options& /*options*/) {
  Round gpus;
  for (const Gpu& gpu : host.gpus) {
    gpus.push_back({.name = gpu_part(gpu.index) + "_health",
                    .unit = "MHz",
                    .gpus = {gpu.index},
                    .metric = "health/gpu",
                    .cell = {"SM clock under load", "mean", gpu_part(gpu.index)}});
  }
  if (std::none_of(host.nics.begin(), host.nics.end(), [](const Nic& nic) { return nic.rdma; }))
    return {gpus};
  return {gpus,
          {{.name = "nic_health",
            .unit = "ports",
            .metric = "health/nics",
            .cell = {"RDMA ports", "active", "count"}}}};
}

Measurement measure_nics(TaskContext& context) {
  Json states = Json::object();
  double active = 0;
  for (const Nic& nic : context.host.nics) {
    if (!nic.rdma) continue;
    const NicState state = topology::read_nic_state(nic);
    active += state.port_state == "ACTIVE" ? 1 : 0;
    states[nic_part(nic.index)] = encode(state);
  }
  return {.value = active, .details = Json{{"nics", states}}};
}

}  // namespace
}  // namespace health

Suite health_suite() {
  return {.name = "health",
          .summary = "link state, clocks and throttling under load, and error counters' growth over the run",
          .plan_host = health::plan,
          .measure_on_cpu = health::measure_nics,
          .measure_on_gpu = SHAKEDOWN_WITH_CUDA(health::measure_gpu)};
}

}  // namespace shakedown::suites
