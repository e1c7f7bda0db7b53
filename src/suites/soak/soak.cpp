#include "suites/soak/soak.hpp"

#include <map>

#include "suites/fabric/fabric.hpp"
#include "suites/soak/nic_load.hpp"

namespace shakedown::suites {
namespace soak {
namespace {

Test gpu_load(const std::vector<int>& gpus, const Options& options) {
  return {.name = "soak",
          .unit = "TFLOP/s",
          .execution = Execution::worker_per_gpu,
          .gpus = gpus,
          .elastic = true,
          .duration = options.duration,
          .metric = "soak",
          .resource = Resource::compute,
          .cell = {"bf16 GEMM beside the other loads", "slowest GPU", "mean"}};
}

// No task has two hosts, so that a crash ends only that host's soak.
std::vector<Step> plan(const Inventory& inventory, const Options& options) {
  const std::vector<std::size_t> hosts = fabric::hosts_with_gpus(inventory);
  std::map<std::vector<int>, std::shared_ptr<const Test>> alike;
  Step step;
  for (const std::size_t host : hosts) {
    std::vector<int> gpus;
    for (const Gpu& gpu : inventory.hosts[host].gpus) gpus.push_back(gpu.index);
    std::shared_ptr<const Test>& test = alike[gpus];
    if (!test) test = std::make_shared<const Test>(gpu_load(gpus, options));
    step.push_back({test, {host}});
  }
  std::ranges::move(plan_nic_loads(inventory, hosts, options), std::back_inserter(step));
  return {std::move(step)};
}

}  // namespace
}  // namespace soak

Suite soak_suite() {
  return {.name = "soak",
          .summary =
              "checked GEMM in every precision, copies, a memory test, NCCL and RDMA, on all GPUs and NICs "
              "at once, for --duration",
          .by_default = false,
          .plan_fleet = soak::plan,
          .measure_on_cpu = soak::measure_nics,
          .measure_on_gpu = SHAKEDOWN_WITH_NCCL(soak::measure)};
}

}  // namespace shakedown::suites
