#include <nlohmann/json.hpp>

#include "report/suites/entries.hpp"
#include "report/suites/exports.hpp"

namespace shakedown::report {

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
  write_indented(out, {{"context", context}, {"benchmarks", benchmarks}});
}

}  // namespace shakedown::report
