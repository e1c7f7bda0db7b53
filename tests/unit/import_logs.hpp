#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <string>

#include "import/import.hpp"

// Small logs of each tool, and ways to look at what was read from them.
namespace shakedown::logs {

inline const std::string nccl_opening =
    R"(# nThread 1 nGpus 1 minBytes 33554432 maxBytes 67108864 step: 2(factor) warmup iters: 5
# Using devices
#  Rank  0 Group  0 Pid 11 on ash device  0 [0000:1b:00] Test GPU
#  Rank  1 Group  0 Pid 12 on ash device  1 [0000:43:00] Test GPU
#  Rank  2 Group  0 Pid 21 on elm device  0 [0000:1b:00] Test GPU
#  Rank  3 Group  0 Pid 22 on elm device  1 [0000:43:00] Test GPU
#      size    count   type  redop  root    time  algbw  busbw #wrong    time  algbw  busbw #wrong
)";
inline const std::string nccl_rows =
    R"(   33554432  8388608  float    sum    -1  1677.7  20.00  30.00      0  1677.7  20.00  30.00      0
   67108864 16777216  float    sum    -1  2236.9  30.00  45.00      0  2164.8  31.00  46.50      0
)";
inline const std::string nccl_ending = "# Out of bounds values : 0 OK\n# Avg bus bandwidth    : 37.875\n";
inline const std::string nccl_log = nccl_opening + nccl_rows + nccl_ending;

inline const std::string nvbandwidth_log = R"(nvbandwidth Version: v0.8
Driver Version: 570.1

oak
Device 0: Test GPU (00000000:1b:00)
Device 1: Test GPU (00000000:43:00)

Running host_to_device_memcpy_ce.
memcpy CE CPU(row) -> GPU(column) bandwidth (GB/s)
           0         1
 0     51.25     52.75

SUM host_to_device_memcpy_ce 104.00

Waived:
Running device_to_device_latency_sm.
Device to Device Latency SM GPU(row) <-> GPU(column) (ns)
           0         1
 0       N/A    801.50
 1    802.50       N/A

SUM device_to_device_latency_sm 1604.00

NOTE: The reported results may not reflect the full capabilities of the platform.
)";

inline const std::string nvbandwidth_json = R"json({
"nvbandwidth": {"GPU Device list": ["0: Test GPU (00000000:1b:00): (oak)", "1: Test GPU (00000000:43:00): (oak)"],
  "testcases": [{"name": "device_to_device_bidirectional_memcpy_write_ce", "status": "Passed",
    "bandwidth_description": "memcpy CE GPU(row) <-> GPU(column) Total bandwidth (GB/s)",
    "bandwidth_matrix": [["N/A", "1"], ["2", "N/A"], ["N/A", "3"], ["4", "N/A"], ["N/A", "4"], ["6", "N/A"]]}]}
}
)json";

inline const std::string gpu_copy_log =
    "cpu_to_gpu0_by_dma_under_numa0 25.5\ngpu0_to_gpu0_by_sm 700\ngpu_all_to_gpu1_write_by_sm 55\n";

inline shakedown::Run imported(const std::string& text, std::string_view file = "dir/test.log") {
  return assemble({read_log(file, text, "fallback")});
}

using Figures = std::map<std::string, double>;

inline Figures figures_of(const shakedown::Run& run) {
  Figures figures;
  for (std::size_t index = 0; index < run.tasks.size(); ++index) {
    if (run.results[index].status != Status::measured) continue;
    figures[run.inventory.hosts[run.tasks[index].hosts.front()].name + " " + run.tasks[index].test->name] =
        run.results[index].value;
  }
  return figures;
}

inline std::ptrdiff_t count_with(const shakedown::Run& run, Status status) {
  return std::ranges::count(run.results, status, &Result::status);
}

inline std::string replaced(std::string text, const std::string& from, const std::string& to) {
  EXPECT_NE(text.find(from), std::string::npos) << from;
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

inline const Figures nccl_figures{{"ash all_reduce_4ranks_32MiB", 30}, {"ash all_reduce_4ranks_64MiB", 45}};

inline std::vector<std::string> host_names(const shakedown::Run& run) {
  std::vector<std::string> names;
  names.reserve(run.inventory.hosts.size());
  for (const Host& host : run.inventory.hosts) names.push_back(host.name);
  return names;
}

// The warnings on the set-up whose message or fix holds `words`.
inline std::vector<Finding> notes_on(const shakedown::Run& run, std::string_view words) {
  std::vector<Finding> notes = run.notes;
  std::erase_if(notes, [&](const Finding& note) {
    return note.kind != Kind::setup || note.severity != Severity::warn ||
           (note.message + note.fix).find(words) == std::string::npos;
  });
  return notes;
}

}  // namespace shakedown::logs
