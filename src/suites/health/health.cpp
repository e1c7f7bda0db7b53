#include "suites/health/health.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "gpu/nvml_events.hpp"
#include "model/serialize.hpp"
#include "topology/nic_state.hpp"

namespace shakedown::suites {
namespace health {
namespace {

std::vector<Round> plan(const Host& host, const Options& options) {
  // Filling the buffers, the last round of the load, and reading the counters.
  constexpr Seconds around_the_load{0.15};
  Round gpus;
  for (const Gpu& gpu : host.gpus) {
    gpus.push_back({.name = gpu_part(gpu.index) + "_health",
                    .unit = "MHz",
                    .gpus = {gpu.index},
                    .expected = load_time(options) + around_the_load,
                    .metric = "health/gpu",
                    .cell = {"SM clock under load", "mean", gpu_part(gpu.index)}});
  }
  if (std::none_of(host.nics.begin(), host.nics.end(), [](const Nic& nic) { return nic.rdma; }))
    return {gpus};
  return {gpus,
          {{.name = "nic_health",
            .unit = "ports",
            .expected = Seconds{0.02},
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

void listen_for_xids([[maybe_unused]] const std::vector<Gpu>& gpus, const XidListener& listener) {
#if SHAKEDOWN_HAS_CUDA
  gpu::listen_for_xids(gpus, listener);
#else
  listener.on_start({.trouble = "this build has no CUDA"});
#endif
}

}  // namespace health

Suite health_suite() {
  return {.name = "health",
          .summary = "link state, clocks and throttling under load, and error counters' growth over the run",
          .plan_host = health::plan,
          .measure_on_cpu = health::measure_nics,
          .measure_on_gpu = SHAKEDOWN_WITH_CUDA(health::measure_gpu)};
}

}  // namespace shakedown::suites
