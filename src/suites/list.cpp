#include "suites/list.hpp"

#include <algorithm>

#include "core/error.hpp"
#include "gpu/probe.hpp"
#include "suites/arrays/arrays.hpp"
#include "suites/copy/copy.hpp"
#include "suites/events/events.hpp"
#include "suites/fabric/fabric.hpp"
#include "suites/gemm/gemm.hpp"
#include "suites/health/health.hpp"
#include "suites/indicators/indicators.hpp"
#include "suites/memory/memory.hpp"
#include "suites/nvlink/nvlink.hpp"
#include "suites/rdma/rdma.hpp"
#include "suites/screen/screen.hpp"
#include "suites/soak/soak.hpp"
#include "suites/speedup/speedup.hpp"

namespace shakedown::suites {

std::span<const Suite> all() {
  static const std::vector<Suite> list{
      copy_suite(),
      memory_suite(),
      screen_suite(),
      gemm_suite(),
      arrays_suite(),
      speedup_suite(),
      events_suite(),
      indicators_suite(),
      // Before NCCL, so that a bad link or adapter is known by the time that a collective meets it.
      nvlink_suite(),
      rdma_suite(),
      uplinks_suite(),
      nccl_suite(),
      rails_suite(),
      soak_suite(),
      // After the loads, to see what the error counters gained.
      health_suite(),
      // Last, since it runs inside the ranks, where a dead link can end the job.
      network_suite(),
  };
  return list;
}

Measurement measure(TaskContext& context) {
  const auto suite = std::find_if(all().begin(), all().end(),
                                  [&](const Suite& one) { return one.name == context.test.suite; });
  const auto function = suite == all().end()   ? nullptr
                        : context.gpus.empty() ? suite->measure_on_cpu
                                               : suite->measure_on_gpu;
  if (function == nullptr)
    throw NotRun{"this build lacks the library that " + context.test.suite + " needs",
                 "build with the CUDA Toolkit and NCCL installed"};
#if SHAKEDOWN_HAS_CUDA
  return health::with_telemetry(context, function);
#else
  return function(context);
#endif
}

Probe probe() {
#if SHAKEDOWN_HAS_CUDA
  return gpu::probe();
#else
  return {.no_gpu_reason = "this build has no CUDA"};
#endif
}

}  // namespace shakedown::suites
