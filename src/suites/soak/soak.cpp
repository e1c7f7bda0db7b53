#include "suites/soak/soak.hpp"

namespace shakedown::suites {
namespace soak {
namespace {

// One task for each host, so that a crash ends only that host's soak.
std::vector<Round> plan(const Host& host, const Options& options) {
  if (host.gpus.empty()) return {};
  Test test{.name = "soak",
            .unit = "TFLOP/s",
            .execution = Execution::worker_per_gpu,
            .elastic = true,
            .duration = options.duration,
            .metric = "soak",
            .resource = Resource::compute,
            .cell = {"bf16 GEMM beside the other loads", "slowest GPU", "mean"}};
  for (const Gpu& gpu : host.gpus) test.gpus.push_back(gpu.index);
  return {{std::move(test)}};
}

}  // namespace
}  // namespace soak

Suite soak_suite() {
  return {.name = "soak",
          .summary = "checked GEMM, copies, a memory test and NCCL, all at once on every GPU, for --duration",
          .by_default = false,
          .plan_host = soak::plan,
          .measure_on_gpu = SHAKEDOWN_WITH_NCCL(soak::measure)};
}

}  // namespace shakedown::suites
