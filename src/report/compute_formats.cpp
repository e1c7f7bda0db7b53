#include "report/compute_formats.hpp"

#include <fmt/chrono.h>
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <ctime>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "core/statistics.hpp"
#include "model/names.hpp"
#include "report/exports_common.hpp"

namespace shakedown::report {
namespace {

// One result of a suite, as first measured.
struct Entry {
  const Test& test;
  const Result& result;
  std::string host;
  std::string part;
  Json params;
  Json details;

  bool on_gpu() const { return !test.gpus.empty(); }
  bool measured() const { return result.status == Status::measured && !result.samples_s.empty(); }
  std::string failure() const { return fmt::format("{}: {}", name_of(result.status), result.reason); }
  std::string described_failure() const { return fmt::format("{} on {}: {}", test.name, host, failure()); }
};

// GPUs come before CPUs.
std::vector<Entry> entries_of(const Run& run, std::string_view suite) {
  std::vector<Entry> entries;
  for (const bool on_gpu : {true, false}) {
    for (std::size_t index = 0; index < run.tasks.size(); ++index) {
      const Task& task = run.tasks[index];
      const Test& test = *task.test;
      if (test.suite != suite || task.retest_of || test.params.empty() || test.gpus.empty() == on_gpu)
        continue;
      const Result& result = run.results.at(index);
      entries.push_back({test, result, run.inventory.hosts.at(task.hosts.at(0)).name,
                         on_gpu ? gpu_part(test.gpus.front()) : numa_part(test.cpu_numa.value_or(0)),
                         test.params.parse(), result.details.parse()});
    }
  }
  return entries;
}

// A result that was not measured takes its name too, so that another device's figure cannot stand in for it.
class Names {
 public:
  std::string unique(const std::string& name, const Entry& entry, char separator, const char* end = "") {
    if (taken_.insert(name).second) return name + end;
    return fmt::format("{1}{0}{2}{0}{3}{4}", separator, name, entry.host, entry.part, end);
  }

 private:
  std::set<std::string> taken_;
};

Host first_host(const Run& run) { return run.inventory.hosts.empty() ? Host{} : run.inventory.hosts.front(); }

Json provenance(const Run& run, const Judgement& judgement) {
  return {
      {"tool", "shakedown"}, {"source", name_of(run.info.source)}, {"verdict", name_of(judgement.verdict)}};
}

void write(std::ostream& out, const Json& document) {
  out << document.dump(2, ' ', false, Json::error_handler_t::replace) << '\n';
}

// As pytest-benchmark defines them: its quartiles interpolate between the middles of the values' shares.
Json pytest_statistics(const std::vector<float>& samples) {
  const std::vector<double> data{samples.begin(), samples.end()};
  std::vector<double> sorted = data;
  std::sort(sorted.begin(), sorted.end());
  const auto count = static_cast<double>(data.size());
  const auto quartile = [&](double share) {
    return data.size() == 1 ? data.front() : quantile(sorted, (share * count - 0.5) / (count - 1));
  };
  const auto outside = [&](double low, double high) {
    return std::count_if(data.begin(), data.end(), [=](double one) { return one < low || one > high; });
  };
  const Statistics summary = summarize(data);
  const double q1 = quartile(0.25);
  const double q3 = quartile(0.75);
  const double low_fence = q1 - 1.5 * (q3 - q1);
  const double high_fence = q3 + 1.5 * (q3 - q1);
  const auto far = outside(summary.mean - summary.deviation, summary.mean + summary.deviation);
  const auto beyond_fences = outside(low_fence, high_fence);
  return {{"min", summary.min},
          {"max", summary.max},
          {"mean", summary.mean},
          {"stddev", summary.deviation},
          {"rounds", data.size()},
          {"median", summary.median},
          {"iqr", q3 - q1},
          {"q1", q1},
          {"q3", q3},
          {"iqr_outliers", beyond_fences},
          {"stddev_outliers", far},
          {"outliers", fmt::format("{};{}", far, beyond_fences)},
          {"ld15iqr", *std::lower_bound(sorted.begin(), sorted.end() - 1, low_fence)},
          {"hd15iqr", *std::upper_bound(sorted.begin(), sorted.end() - 1, high_fence)},
          {"ops", 1 / summary.mean},
          {"total", std::accumulate(data.begin(), data.end(), 0.0)},
          {"data", data},
          {"iterations", 1}};
}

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

void write_pytest_benchmark(std::ostream& out, const Run& run, const Judgement& judgement) {
  Json benchmarks = Json::array();
  Json about = provenance(run, judgement);
  about["not_measured"] = Json::array();
  Names names;
  for (const Entry& entry : entries_of(run, "arrays")) {
    const char* module = entry.on_gpu() ? "cupy" : "numpy";
    const std::string name =
        names.unique(fmt::format("test_{}[shape{}-{}", entry.params.value("operation", ""),
                                 dump(entry.params.value("shape", Json(0))), module),
                     entry, '-', "]");
    if (!entry.measured()) {
      about["not_measured"].push_back(entry.described_failure());
      continue;
    }
    Json extra = entry.details;
    extra.update({{"host", entry.host}, {"part", entry.part}, {"source", name_of(run.info.source)}});
    const std::size_t bracket = name.find('[');
    benchmarks.push_back(
        {{"group", nullptr},
         {"name", name},
         {"fullname", "benchmark_array.py::" + name},
         {"params",
          {{"shape", {entry.params.value("rows", Json(0)), entry.params.value("columns", Json(0))}},
           {"module", module}}},
         {"param", name.substr(bracket + 1, name.size() - bracket - 2)},
         {"extra_info", extra},
         {"options",
          {{"disable_gc", false},
           {"timer", entry.on_gpu() ? "cuda_event" : "steady_clock"},
           {"min_rounds", 1},
           {"max_time", 1.0},
           {"min_time", 0.0},
           {"warmup", entry.details.value("warmed_up", true)}}},
         {"stats", pytest_statistics(entry.result.samples_s)}});
  }
  const Host host = first_host(run);
  write(out, {{"machine_info",
               {{"node", host.name},
                {"processor", host.cpu_model},
                {"system", "Linux"},
                {"cpu", {{"brand", host.cpu_model}}}}},
              {"commit_info", {{"id", "unversioned"}, {"dirty", false}, {"project", "shakedown"}}},
              {"benchmarks", benchmarks},
              {"datetime", run.info.started},
              {"version", "3.2.2"},
              {"shakedown", about}});
}

void write_google_benchmark(std::ostream& out, const Run& run, const Judgement& judgement) {
  Json benchmarks = Json::array();
  Names names;
  for (const Entry& entry : entries_of(run, "events")) {
    const char* variant = !entry.params.contains("timing") ? ""
                          : entry.params["timing"] == true ? "<true>"
                                                           : "<false>";
    const std::string name = names.unique("BM_" + entry.params.value("call", "") + variant, entry, '/');
    // An iteration is one batch of calls.
    const double batch = entry.details.value("calls_per_batch", 0.0);
    Json benchmark{{"name", name},
                   {"run_name", name},
                   {"run_type", "iteration"},
                   {"repetitions", 1},
                   {"repetition_index", 0},
                   {"threads", 1},
                   {"iterations", entry.result.samples_s.size()},
                   {"real_time", entry.details.value("time_ns", 0.0) * batch / 1e3},
                   {"cpu_time", entry.details.value("cpu_time_ns", 0.0) * batch / 1e3},
                   {"time_unit", "us"},
                   {"label", entry.host + " " + entry.part}};
    if (entry.measured()) {
      benchmark["items_per_second"] = entry.result.value * 1e6;
    } else {
      benchmark.update({{"error_occurred", true}, {"error_message", entry.failure()}});
    }
    benchmarks.push_back(std::move(benchmark));
  }
  const Host host = first_host(run);
  std::size_t cpus = 0;
  for (const NumaNode& node : host.numa_nodes) cpus += node.cpus().size();
  Json context = provenance(run, judgement);
  context.update({{"date", run.info.started},
                  {"host_name", host.name},
                  {"executable", "shakedown"},
                  {"num_cpus", cpus},
                  {"mhz_per_cpu", 0},
                  {"caches", Json::array()},
                  {"load_avg", Json::array()},
                  {"library_build_type", "release"},
                  {"json_schema_version", 1}});
  write(out, {{"context", context}, {"benchmarks", benchmarks}});
}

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
  write(out, {{"suite_name", "GpuSpeedup"},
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
