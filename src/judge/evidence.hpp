#pragma once

#include <map>
#include <vector>

#include "judge/expectations.hpp"
#include "model/readings.hpp"
#include "model/run.hpp"

namespace shakedown::judge {

struct GpuEvidence {
  GpuState before;
  std::optional<GpuState> after;
  std::size_t after_task = 0;
  std::vector<std::pair<std::size_t, Telemetry>> telemetry;  // With the task of each.
  std::vector<std::pair<std::size_t, std::vector<double>>> soak_gemm;
  double best_host_copy_gb_per_s = 0;
  // The named platform's, else the fleet's majority and the device's own maximum.
  std::optional<PcieLink> expected_link;
  std::optional<int> expected_nvlinks;
};

struct NicEvidence {
  NicState before;
  std::optional<NicState> after;
  std::size_t after_task = 0;
  bool serves_a_gpu = false;
  std::optional<double> expected_gbit_per_s;
};

// The sensors' readings from all over a run, gathered by part.
struct Evidence {
  explicit Evidence(const Run& judged);

  const Run& run;
  Expectations expected;
  // By host, then by index.
  std::vector<std::map<int, GpuEvidence>> gpus;
  std::vector<std::map<int, NicEvidence>> nics;
};

}  // namespace shakedown::judge
