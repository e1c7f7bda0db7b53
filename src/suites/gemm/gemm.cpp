#include "suites/gemm/gemm.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "kernels/precision.hpp"
#include "suites/compute/places.hpp"

#if SHAKEDOWN_HAS_CUDA
#include "gpu/timer.hpp"
#include "suites/gemm/checked_gemm.hpp"
#endif

namespace shakedown::suites {
namespace {

constexpr int first_capability_with_fp8 = 89;

// By time, not by precision: a GPU's clock sinks as it warms, so like GPUs must be loaded equally long.
// The product that was verified is one more warm-up.
Sampling sampling_for(const Options& options, std::size_t n) {
  const bool full = options.profile == Profile::full;
  const std::size_t most = n < 1024 ? 7 : full ? 2000 : 15;
  return {.least = most, .most = most, .time_cap = Seconds{full ? 1 : 0.1}, .least_at_cap = 5};
}

// At an H100's speeds. The first product is verified by a plain one, and the first test loads cuBLAS.
Seconds expected_time(kernels::Precision precision, std::size_t n, const Options& options) {
  constexpr std::array tflop_per_s{55.0, 50.0, 390.0, 750.0, 750.0, 1400.0, 1400.0};
  constexpr double plain_tflop_per_s = 12;
  const double work = gemm_flops(n) / 1e12;
  const Seconds one{0.0005 + work / tflop_per_s.at(static_cast<std::size_t>(precision))};
  const Sampling sampling = sampling_for(options, n);
  const Seconds loading{precision == kernels::all_precisions.front() ? 0.2 : 0.0};
  return loading + Seconds{work / plain_tflop_per_s} + one +
         std::clamp(sampling.time_cap, one * (sampling.least_at_cap + 1), one * (sampling.most + 1));
}

std::vector<Round> plan(const Host& host, const Options& options) {
  const std::size_t n = gemm_side(options);
  std::vector<Round> rounds;
  if (host.gpus.empty()) return rounds;
  for (const kernels::Precision precision : kernels::all_precisions) {
    const std::string name = kernels::traits_of(precision).name;
    compute::add_on_gpus(rounds, host,
                         {.name = name,
                          .unit = "TFLOP/s",
                          .expected = expected_time(precision, n, options),
                          .metric = fmt::format("gemm/{}/{}", name, n),
                          .resource = Resource::compute,
                          .tolerance = Tolerance::compute,
                          .cell = {fmt::format("gemm: {0} x {0} x {0}", n), name},
                          .params = Json{{"precision", name}, {"n", n}}});
    for (Test& test : rounds.back()) {
      const int capability = host.find_gpu(test.gpus.front())->compute_capability;
      if (precision == kernels::Precision::fp8 && capability > 0 && capability < first_capability_with_fp8)
        test.skip = Skip{Status::not_applicable, "fp8 needs compute capability 8.9 or later"};
    }
  }
  return rounds;
}

#if SHAKEDOWN_HAS_CUDA

Measurement measure(TaskContext& context) {
  const Json params = context.test.params.parse();
  const auto n = params.at("n").get<std::size_t>();
  const Precision precision =
      *std::find_if(kernels::all_precisions.begin(), kernels::all_precisions.end(),
                    [&](Precision one) { return params.at("precision") == kernels::traits_of(one).name; });

  const gpu::Stream stream{gpu::open(context.gpus.front())};
  gpu::Timer timer{stream};
  // Every GPU gets the same numbers, since the power that a product draws depends on them.
  CheckedGemm gemm{stream, precision, n, 1};
  context.start_together();
  Samples samples = sample(sampling_for(context.options, gemm.product().n), [&] {
    const Seconds took = timer.time([&] { gemm.enqueue(); });
    gemm.check();
    return took;
  });

  const Seconds took = median(samples);
  return {compute::tflop_per_s(gemm.flops(), took), std::move(samples),
          Json{{"n", n},
               {"precision", params.at("precision")},
               {"time_us", compute::microseconds(took)},
               {"flops", gemm.flops()},
               {"absolute_tolerance", gemm.tolerance().absolute},
               {"relative_tolerance", gemm.tolerance().relative},
               {"error_share_of_tolerance", gemm.worst_error()}}};
}

#endif

}  // namespace

std::size_t gemm_side_within(Bytes room) {
  const double elements = static_cast<double>(room) / static_cast<double>(gemm_bytes(1));
  const auto side = static_cast<std::size_t>(std::sqrt(elements));
  // Whole tiles run fastest.
  const std::size_t step = side >= 128 ? 128 : 16;
  return std::clamp(side / step * step, step, default_gemm_side);
}

std::size_t gemm_side(const Options& options) {
  return options.size() ? gemm_side_within(*options.size()) : default_gemm_side;
}

Suite gemm_suite() {
  return {.name = "gemm",
          .summary = "checked matrix products in seven precisions from fp64 to int8, on all GPUs at once",
          .plan_host = plan,
          .measure_on_gpu = SHAKEDOWN_WITH_CUDA(measure)};
}

}  // namespace shakedown::suites
