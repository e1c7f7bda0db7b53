#include "suites/speedup/speedup.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "core/platform.hpp"
#include "core/statistics.hpp"
#include "suites/compute/places.hpp"
#include "suites/gemm/gemm.hpp"
#include "suites/speedup/cases.hpp"

namespace shakedown::suites {
namespace {

using compute::microseconds;
using speedup::Case;

const char* operation_of(bool is_product) { return is_product ? "matmul" : "add"; }

bool in_profile(const Case& which, const Options& options) {
  return which.in_quick || options.profile == Profile::full;
}

bool fits(const Case& which, const Options& options) {
  const Bytes needed = 3 * which.array_bytes();
  return needed <= options.size().value_or(platform::bytes_to_move(needed));
}

// The cases of one operation that this run measures.
std::vector<Case> cases_of(bool is_product, const Options& options) {
  std::vector<Case> cases;
  for (const Case& which : speedup::all_cases) {
    if (which.is_product == is_product && in_profile(which, options) && fits(which, options))
      cases.push_back(which);
  }
  return cases;
}

// None is judged: they turn on the host's scheduler, and copy and gemm judge the parts that they use.
Test describe(const std::string& name, const char* unit, bool lower_is_better, Cell cell, const Json& params,
              bool runs) {
  return {
      .name = name,
      .unit = unit,
      .lower_is_better = lower_is_better,
      .skip = runs ? std::nullopt : std::optional{Skip{Status::not_applicable, "it is larger than --size"}},
      .metric = "speedup/" + name,
      .cell = std::move(cell),
      .params = params};
}

// The CPU's samples take nearly all of it, at the speeds of 16 cores.
Seconds expected_time(const Case& which) {
  const double one =
      which.is_product ? gemm_flops(which.n) / 8e11 : 3 * static_cast<double>(which.array_bytes()) / 6e10;
  return Seconds{0.01 + one * static_cast<double>(speedup::sampling.warm_ups + speedup::sampling.most)};
}

// Tests that report on the same comparisons share a round, and each GPU's worker takes them in order.
void add_round_on_gpus(std::vector<Round>& rounds, const Host& host, const std::vector<Test>& tests) {
  std::vector<Round> each;
  for (const Test& test : tests) compute::add_on_gpus(each, host, test);
  if (each.empty()) return;
  Round& round = rounds.emplace_back();
  for (Round& part : each) std::ranges::move(part, std::back_inserter(round));
}

std::vector<Round> plan(const Host& host, const Options& options) {
  std::vector<Round> rounds;
  std::vector<Round> cpu_rounds;
  const auto suffix = [](bool transfers) { return transfers ? "_with_transfers" : ""; };
  for (const Case& which : speedup::all_cases) {
    if (!in_profile(which, options)) continue;
    const std::string name{which.name};
    const bool runs = fits(which, options);
    Test on_cpu = describe(name, "us", true, {"speedup: time on the CPU", name}, {{"case", name}}, runs);
    on_cpu.expected = expected_time(which);
    compute::add_on_cpus(cpu_rounds, host, on_cpu);
    std::vector<Test> speedups;
    for (const bool transfers : {false, true}) {
      const char* table = transfers ? "speedup: GPU over its share of the cores, with transfers"
                                    : "speedup: GPU over its share of the cores";
      speedups.push_back(describe(name + suffix(transfers), "x", false, {table, name},
                                  {{"case", name}, {"transfers", transfers}}, runs));
    }
    speedups.front().expected = on_cpu.expected;
    add_round_on_gpus(rounds, host, speedups);
  }
  std::vector<Test> break_evens;
  for (const bool is_product : {true, false}) {
    for (const bool transfers : {false, true}) {
      const std::string operation = operation_of(is_product);
      break_evens.push_back(describe(
          operation + "_break_even" + suffix(transfers), "n", true,
          {"speedup: size from which the GPU wins", operation + (transfers ? " with transfers" : "")},
          {{"break_even", operation}, {"transfers", transfers}}, !cases_of(is_product, options).empty()));
    }
  }
  add_round_on_gpus(rounds, host, break_evens);
  rounds.insert(rounds.end(), cpu_rounds.begin(), cpu_rounds.end());
  return rounds;
}

const Case& case_named(const Json& name) {
  for (const Case& which : speedup::all_cases) {
    if (which.name == name.get<std::string>()) return which;
  }
  throw Error{"the speedup suite has no case " + name.dump(), "run the same build on every host"};
}

Json details_of(const Case& which, const Samples& samples, const compute::Accuracy& accuracy,
                std::size_t cpu_threads) {
  std::vector<double> times_us;
  for (const Seconds one : samples) times_us.push_back(microseconds(one));
  const Seconds took = median(samples);
  Json details{{"operation", operation_of(which.is_product)},
               {"n", which.n},
               {"samples", samples.size()},
               {"time_us", microseconds(took)},
               {"ci95_us", summarize(std::move(times_us)).ci95},
               // As the speedup-json format counts it: an addition's output is left out.
               {"memory_bytes", (which.is_product ? 3 : 2) * which.array_bytes()},
               {"cpu_threads", cpu_threads},
               {"error", accuracy.error()},
               {"tolerance", accuracy.tolerance()}};
  if (which.is_product) {
    details["tflop_per_s"] = compute::tflop_per_s(gemm_flops(which.n), took);
  } else {
    details["gb_per_s"] = gb_per_s(3 * which.array_bytes(), took);
  }
  return details;
}

Measurement measure_on_cpu(TaskContext& context) {
  const Json params = context.test.params.parse();
  const Case& which = case_named(params.at("case"));
  const speedup::HostArrays arrays{which, context.cache.get<compute::Cores>(context.binding)};
  context.start_together();
  const Samples samples = arrays.time_on_cpu();
  return {microseconds(median(samples)), samples,
          details_of(which, samples, arrays.check(), arrays.cpu_threads())};
}

#if SHAKEDOWN_HAS_CUDA

struct Comparison {
  Seconds cpu;
  std::size_t cpu_threads;
  speedup::GpuTimes gpu;

  const Samples& samples(bool transfers) const { return transfers ? gpu.with_transfers : gpu.resident; }
  double speedup(bool transfers) const { return cpu / median(samples(transfers)); }
};

// Several tests report on one comparison, so whichever comes first makes it.
const Comparison& compare(const Case& which, TaskContext& context) {
  auto& made = context.cache.get<std::map<std::string_view, Comparison>>();
  if (made.contains(which.name)) return made.at(which.name);
  const speedup::HostArrays arrays{which, context.cache.get<compute::Cores>(context.binding)};
  const Seconds cpu = median(arrays.time_on_cpu());
  try {
    arrays.check();
  } catch (const WrongData& wrong) {
    throw WrongData{fmt::format("on the CPU, {}", wrong.what()), {numa_part(context.binding.cpu_numa)}};
  }
  const Comparison comparison{cpu, arrays.cpu_threads(), speedup::time_on_gpu(arrays, context.gpus.front())};
  return made.emplace(which.name, comparison).first->second;
}

// The smallest size at which the GPU wins and goes on winning.
Measurement break_even(bool is_product, bool transfers, TaskContext& context) {
  const std::vector<Case> cases = cases_of(is_product, context.options);
  std::optional<Measurement> found;
  for (auto which = cases.rbegin(); which != cases.rend(); ++which) {
    const Comparison& comparison = compare(*which, context);
    if (comparison.speedup(transfers) <= 1) break;
    found = {static_cast<double>(which->n), comparison.samples(transfers),
             Json{{"speedup", comparison.speedup(transfers)}, {"smallest_n", cases.front().n}}};
  }
  if (!found)
    throw NotApplicable{fmt::format("the CPU still wins at {}, the largest case", cases.back().name)};
  return *found;
}

Measurement measure_on_gpu(TaskContext& context) {
  const Json params = context.test.params.parse();
  const bool transfers = params.at("transfers");
  context.start_together();
  if (params.contains("break_even"))
    return break_even(params["break_even"] == operation_of(true), transfers, context);

  const Case& which = case_named(params.at("case"));
  const Comparison& comparison = compare(which, context);
  const Samples& samples = comparison.samples(transfers);
  Json details = details_of(which, samples, comparison.gpu.accuracy, comparison.cpu_threads);
  details.update({{"cpu_time_us", microseconds(comparison.cpu)},
                  {"gpu_time_us", microseconds(median(comparison.gpu.resident))},
                  {"gpu_with_transfers_time_us", microseconds(median(comparison.gpu.with_transfers))},
                  {"kernel_time_us", microseconds(comparison.gpu.busy)},
                  {"speedup", comparison.speedup(false)},
                  {"speedup_with_transfers", comparison.speedup(true)},
                  {"gpu_utilization_percent", 100 * std::min(1.0, comparison.gpu.busy / median(samples))},
                  {"fits_in_l2", 3 * which.array_bytes() <= context.gpus.front().l2_cache}});
  return {comparison.speedup(transfers), samples, details};
}

#endif

}  // namespace

Suite speedup_suite() {
  return {.name = "speedup",
          .summary = "how much faster than the CPU each GPU multiplies and adds, and from which size",
          .plan_host = plan,
          .measure_on_cpu = measure_on_cpu,
          .measure_on_gpu = SHAKEDOWN_WITH_CUDA(measure_on_gpu)};
}

}  // namespace shakedown::suites
