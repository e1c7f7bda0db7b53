#include <fmt/core.h>

#include <map>
#include <nlohmann/json.hpp>

#include "core/statistics.hpp"
#include "core/text.hpp"
#include "model/serialize.hpp"
#include "report/suites/exports.hpp"

namespace shakedown::report {
namespace {

// Lists the ranks as nccl-tests does, which is how its readers learn the hosts.
void write_ranks(std::ostream& out, const Run& run, const Task& task) {
  out << "# Using devices\n";
  int rank = 0;
  for (const std::size_t index : task.hosts) {
    const Host& host = run.inventory.hosts[index];
    for (const Gpu& gpu : host.gpus) {
      for (int copy = 0; copy < run.info.options.ranks_per_gpu; ++copy) {
        out << fmt::format("#  Rank {:2} Group  0 Pid {:6} on {:>10} device {:2} [{}] {}\n", rank++, 0,
                           printable(host.name), gpu.index, printable(gpu.pci), printable(gpu.model));
      }
    }
  }
}

void write_collective_table(std::ostream& out, const Run& run, const std::string& collective,
                            const std::map<Bytes, std::size_t>& tasks) {
  out << fmt::format("# Collective test starting: {}_perf\n#\n", printable(collective));
  if (run.info.options.ranks_per_gpu > 1)
    out << "# The ranks share a GPU: these figures test NCCL, not the hardware.\n";
  write_ranks(out, run, run.tasks[tasks.begin()->second]);
  out << "#\n#                                                              out-of-place                     "
         "  in-place\n"
         "#       size         count      type   redop    root     time   algbw   busbw  #wrong     time   "
         "algbw   busbw  #wrong\n"
         "#        (B)    (elements)                               (us)  (GB/s)  (GB/s)             (us)  "
         "(GB/s)  (GB/s)\n";
  const bool sums = collective.find("reduce") != std::string::npos;
  const bool has_root = collective == "reduce" || collective == "broadcast";
  std::vector<double> bus;
  std::size_t wrong = 0;
  for (const auto& [size, task] : tasks) {
    const Result& result = run.results[task];
    wrong += result.fault == Kind::corrupt ? 1U : 0U;
    if (result.status != Status::measured) {
      out << fmt::format("# {} bytes: {}\n", size, printable(result.reason));
      continue;
    }
    const Json details = result.details.parse();
    bus.push_back(result.value);
    out << fmt::format(
        "{:12}  {:12}  {:>8}  {:>6}  {:6}  {:7.2f}  {:6.2f}  {:6.2f}  {:6}  {:>7}  {:>6}  {:>6}  {:>6}\n",
        decode<Bytes>(details.value("size_bytes", Json(size))),
        decode<Bytes>(details.value("count", Json(size / 4))), "float", sums ? "sum" : "none",
        has_root ? 0 : -1, summarize(result.samples_s).median * 1e6, details.value("algorithm_gb_per_s", 0.0),
        result.value, 0, "N/A", "N/A", "N/A", "N/A");
  }
  // Like nccl-tests itself, a table that stopped short does not end in OK.
  if (wrong == 0 && bus.size() < tasks.size()) {
    out << "#\n\n";
    return;
  }
  out << fmt::format(
      "# Out of bounds values : {} {}\n# Avg bus bandwidth    : {:g}\n#\n# Collective test concluded: "
      "{}_perf\n\n",
      wrong, wrong > 0 ? "FAILED" : "OK", summarize(bus).mean, printable(collective));
}

}  // namespace

void write_nccl_tests(std::ostream& out, const Run& run, const Judgement& /*judgement*/) {
  std::map<std::pair<std::vector<std::size_t>, std::string>, std::map<Bytes, std::size_t>> tables;
  for (std::size_t index = 0; index < run.tasks.size(); ++index) {
    const Task& task = run.tasks[index];
    const auto path = split(task.test->metric, '/');
    if (task.test->suite != "nccl" || path.size() < 2 || task.retest_of ||
        run.results[index].status == Status::not_applicable)
      continue;
    tables[{task.hosts, std::string{path[1]}}][task.test->bytes] = index;
  }
  if (run.info.source == Source::simulated) out << "# simulated\n";
  if (tables.empty()) out << "# This run has no NCCL results.\n";
  for (const auto& [key, tasks] : tables) write_collective_table(out, run, key.second, tasks);
}

}  // namespace shakedown::report
