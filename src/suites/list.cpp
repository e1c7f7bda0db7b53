#include "suites/list.hpp"

#include "gpu/probe.hpp"
#include "suites/copy/copy.hpp"
#include "suites/memory/memory.hpp"
#if __has_include("suites/gemm/gemm.hpp")
#include "suites/gemm/gemm.hpp"
#endif
#if __has_include("suites/arrays/arrays.hpp")
#include "suites/arrays/arrays.hpp"
#endif
#if __has_include("suites/speedup/speedup.hpp")
#include "suites/speedup/speedup.hpp"
#endif
#if __has_include("suites/events/events.hpp")
#include "suites/events/events.hpp"
#endif
#if __has_include("suites/indicators/indicators.hpp")
#include "suites/indicators/indicators.hpp"
#endif

namespace shakedown::suites {

std::span<const Suite> all() {
  static const std::vector<Suite> list {
    copy_suite(), memory_suite(),
#if __has_include("suites/gemm/gemm.hpp")
        gemm_suite(),
#endif
#if __has_include("suites/arrays/arrays.hpp")
        arrays_suite(),
#endif
#if __has_include("suites/speedup/speedup.hpp")
        speedup_suite(),
#endif
#if __has_include("suites/events/events.hpp")
        events_suite(),
#endif
#if __has_include("suites/indicators/indicators.hpp")
        indicators_suite(),
#endif
  };
  return list;
}

Probe probe() {
#if SHAKEDOWN_HAS_CUDA
  return gpu::probe();
#else
  return {.no_gpu_reason = "this build has no CUDA"};
#endif
}

}  // namespace shakedown::suites
