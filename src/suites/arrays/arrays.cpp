#include "suites/arrays/arrays.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/platform.hpp"
#include "model/names.hpp"
#include "suites/arrays/on_cpu.hpp"
#include "suites/compute/places.hpp"

#if SHAKEDOWN_HAS_CUDA
#include "suites/arrays/on_gpu.hpp"
#endif

namespace shakedown::suites {
namespace {

using arrays::Operation;
using arrays::Problem;

// --size bounds the largest array, which is complex. The smaller shapes give way only as it nears them.
std::vector<std::size_t> sides_for(const Options& options) {
  constexpr std::size_t full_side = 20000;
  const Bytes room = options.size().value_or(platform::bytes_to_move(16 * full_side * full_side));
  const auto fitting = static_cast<std::size_t>(std::sqrt(static_cast<double>(room) / 16));
  const std::size_t largest = std::clamp<std::size_t>(fitting, 12, full_side);
  const std::size_t smallest = std::min<std::size_t>(largest / 4, 1000);
  if (options.profile == Profile::quick) return {smallest};
  return {smallest, largest / 2, largest};
}

bool fits_in_l2(const Problem& problem, const Gpu& gpu) { return problem.moved_bytes() <= gpu.l2_cache; }

Test describe(const Problem& problem, std::size_t shape, const Host& host) {
  const char* name = name_of(problem.operation);
  const std::string size = fmt::format("{}x{}", problem.rows, problem.columns);
  const bool in_l2 = !host.gpus.empty() && fits_in_l2(problem, host.gpus.front());
  return {.name = fmt::format("{}_{}", name, size),
          .unit = "us",
          .lower_is_better = true,
          .metric = fmt::format("arrays/{}/{}", name, size),
          .cell = {"arrays", fmt::format("{} {}{}", name, size, in_l2 ? " (fits in GPU L2)" : "")},
          .params = Json{
              {"operation", name}, {"shape", shape}, {"rows", problem.rows}, {"columns", problem.columns}}};
}

// At the speeds of an H100, and of 16 cores. A first test also loads the libraries of its operation.
Seconds expected_time(const Problem& problem, bool on_gpu, bool is_first, const Options& options) {
  const bool is_svd = problem.operation == Operation::svd;
  const bool full = options.profile == Profile::full;
  const auto bytes = static_cast<double>(problem.moved_bytes());
  const double flops_per_s = on_gpu ? (is_svd ? 8e11 : 5e13) : (is_svd ? 1e11 : 4e11);
  const Seconds one{std::max(bytes / (on_gpu ? 3e12 : 1e11), problem.flops() / flops_per_s)};
  const Seconds cap{on_gpu ? (full ? 1 : 0.1) : (full ? 1.5 : 0.05)};
  const Seconds checking{0.01 + bytes / 5e9};
  const Seconds loading{is_first && (is_svd || problem.operation == Operation::fft) ? (on_gpu ? 0.2 : 0.1)
                                                                                    : 0};
  return loading + checking + std::clamp(cap, one * (on_gpu ? 5 : 1), 30 * one);
}

std::vector<Round> plan(const Host& host, const Options& options) {
  const std::vector<std::size_t> sides = sides_for(options);
  std::vector<Round> rounds;
  std::vector<Round> cpu_rounds;
  for (std::size_t shape = 0; shape < sides.size(); ++shape) {
    for (const Operation operation : arrays::all_operations) {
      const bool is_svd = operation == Operation::svd;
      const Problem problem{operation, sides[shape], is_svd ? sides.front() : sides[shape]};
      Test test = describe(problem, shape, host);
      // The host's scheduler has too much say in an SVD, and in what the CPU does in a millisecond.
      test.tolerance = is_svd ? Tolerance::unjudged : Tolerance::advisory;
      test.expected = expected_time(problem, true, shape == 0, options);
      compute::add_on_gpus(rounds, host, test);
      test.expected = expected_time(problem, false, shape == 0, options);
      if (shape == 0) test.tolerance = Tolerance::unjudged;
      compute::add_on_cpus(cpu_rounds, host, test);
      if (!is_svd || shape == 0 || cpu_rounds.empty()) continue;
      // One call that cannot be cut short must not be taken for a hang on a few slow cores.
      constexpr double least_flops_per_core = 1e10;
      for (Test& on_node : cpu_rounds.back()) {
        const auto cores = static_cast<double>(host.find_numa(*on_node.cpu_numa)->cores.size());
        on_node.duration = Seconds{std::floor(problem.flops() / (cores * least_flops_per_core))};
      }
    }
  }
  rounds.insert(rounds.end(), cpu_rounds.begin(), cpu_rounds.end());
  return rounds;
}

Problem problem_of(const Test& test) {
  const Json params = test.params.parse();
  return {from_name<Operation>(params.at("operation").get<std::string>()), params.at("rows"),
          params.at("columns")};
}

Measurement measurement_of(const Problem& problem, const Samples& samples, const compute::Accuracy& accuracy,
                           Json details) {
  const Seconds took = median(samples);
  details.update({{"operation", name_of(problem.operation)},
                  {"rows", problem.rows},
                  {"columns", problem.columns},
                  {"samples", samples.size()},
                  {"time_us", compute::microseconds(took)},
                  {"error", accuracy.error()},
                  {"tolerance", accuracy.tolerance()}});
  if (problem.is_memory_bound()) {
    details["moved_bytes"] = problem.moved_bytes();
    details["gb_per_s"] = gb_per_s(problem.moved_bytes(), took);
  }
  if (problem.flops() > 0) details["tflop_per_s"] = compute::tflop_per_s(problem.flops(), took);
  return {compute::microseconds(took), samples, details};
}

Measurement measure_on_cpu(TaskContext& context) {
  const Problem problem = problem_of(context.test);
  const arrays::CpuTiming timing = arrays::time_on_cpu(problem, context);
  Json details{{"threads", timing.threads}, {"warmed_up", timing.warmed_up}};
  if (!timing.library.empty()) details["library"] = timing.library;
  if (timing.rows_computed < problem.rows) details["extrapolated_from_rows"] = timing.rows_computed;
  return measurement_of(problem, timing.samples, timing.accuracy, std::move(details));
}

#if SHAKEDOWN_HAS_CUDA

Measurement measure_on_gpu(TaskContext& context) {
  const Problem problem = problem_of(context.test);
  const arrays::GpuTiming timing = arrays::time_on_gpu(problem, context);
  Json details{{"host_clock_us", compute::microseconds(timing.host_clock)},
               {"fits_in_l2", fits_in_l2(problem, context.gpus.front())}};
  if (problem.is_memory_bound()) {
    details["copy_gb_per_s"] = timing.copy_gb_per_s;
    details["share_of_copy"] = gb_per_s(problem.moved_bytes(), median(timing.samples)) / timing.copy_gb_per_s;
  }
  return measurement_of(problem, timing.samples, timing.accuracy, std::move(details));
}

#endif

}  // namespace

Suite arrays_suite() {
  return {.name = "arrays",
          .summary = "eight array operations, from a sum to an SVD, on each GPU and each NUMA node's cores",
          .plan_host = plan,
          .measure_on_cpu = measure_on_cpu,
          .measure_on_gpu = SHAKEDOWN_WITH_CUDA(measure_on_gpu)};
}

}  // namespace shakedown::suites
