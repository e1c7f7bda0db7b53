#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <numeric>

#include "core/statistics.hpp"
#include "model/names.hpp"
#include "report/suites/entries.hpp"
#include "report/suites/exports.hpp"

namespace shakedown::report {
namespace {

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
  write_indented(out, {{"machine_info",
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

}  // namespace shakedown::report
