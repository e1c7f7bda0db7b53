#include <fmt/chrono.h>
#include <fmt/core.h>

#include <cmath>
#include <ctime>
#include <nlohmann/json.hpp>
#include <set>

#include "core/statistics.hpp"
#include "report/exports_common.hpp"
#include "report/suites/entries.hpp"
#include "report/suites/exports.hpp"

namespace shakedown::report {
namespace {

Json speedup_statistics(const std::string& name, const Entry& entry) {
  const Statistics summary = summarize(entry.result.samples_s);
  constexpr double ns = 1e9;
  Json custom = Json::object();
  for (const auto& [key, value] : entry.details.items()) {
    if (value.is_number()) custom[key] = value;
  }
  return {{"name", name},
          {"count", summary.count},
          {"mean_ns", summary.mean * ns},
          {"median_ns", summary.median * ns},
          {"std_dev_ns", summary.deviation * ns},
          {"min_ns", std::llround(summary.min * ns)},
          {"max_ns", std::llround(summary.max * ns)},
          {"p95_ns", summary.p95 * ns},
          {"p99_ns", summary.p99 * ns},
          {"cv", summary.cv()},
          {"mean_memory_bytes", entry.details.value("memory_bytes", 0.0)},
          {"mean_gpu_utilization", entry.details.value("gpu_utilization_percent", Json{})},
          {"custom_stats", custom}};
}

Json end_time(const Run& run) {
  const auto started = start_time(run);
  if (!run.took || !started) return {};
  const std::time_t ended = *started + std::lround(run.took->count());
  return fmt::format("{:%Y-%m-%dT%H:%M:%SZ}", fmt::gmtime(ended));
}

}  // namespace

void write_speedup_json(std::ostream& out, const Run& run, const Judgement& judgement) {
  Json benchmarks = Json::object();
  Json break_even = Json::array();
  Json warnings = Json::array();
  if (run.info.source == Source::simulated) warnings.push_back("simulated: no hardware was measured");
  std::set<std::string> devices;
  Names names;
  const std::vector<Entry> entries = entries_of(run, "speedup");
  // Where there are GPUs, their entries already hold the CPU's time.
  const bool has_gpus = !entries.empty() && entries.front().on_gpu();
  for (const Entry& entry : entries) {
    const bool transfers = entry.params.value("transfers", false);
    if (entry.params.contains("break_even")) {
      break_even.push_back({{"host", entry.host},
                            {"part", entry.part},
                            {"operation", entry.params["break_even"]},
                            {"with_transfers", transfers},
                            {"n", entry.measured() ? Json(std::llround(entry.result.value)) : Json{}}});
      continue;
    }
    if (!entry.measured()) warnings.push_back(entry.described_failure());
    if (transfers || entry.on_gpu() != has_gpus) continue;
    const std::string which = entry.params.value("case", "");
    const std::string name =
        names.unique("gpu_speedup_" + which + (which.starts_with("matmul") ? "³" : ""), entry, '/');
    if (!entry.measured()) continue;
    benchmarks[name] = speedup_statistics(name, entry);
    devices.insert("cpu");
    if (entry.on_gpu()) devices.insert("gpu");
  }
  Json system = provenance(run, judgement);
  system.update({{"host", first_host(run).name}, {"cpu", first_host(run).cpu_model}});
  write_indented(
      out, {{"suite_name", "GpuSpeedup"},
            {"config",
             {{"warmup_iterations", 5},
              {"measurement_iterations", 30},
              {"max_duration", {{"secs", std::llround(run.info.options.deadline.count())}, {"nanos", 0}}},
              {"enable_gpu", !run.info.options.host_only},
              {"enable_distributed", run.inventory.hosts.size() > 1},
              {"confidence_level", 0.95},
              {"min_sample_size", 30},
              {"collect_memory_stats", true},
              {"target_devices", devices}}},
            {"benchmarks", benchmarks},
            {"break_even", break_even},
            {"start_time", run.info.started},
            {"end_time", end_time(run)},
            {"system_info", system},
            {"warnings", warnings}});
}

}  // namespace shakedown::report
