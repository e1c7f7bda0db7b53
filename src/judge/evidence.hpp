#pragma once

#include <map>
#include <vector>

#include "judge/expectations.hpp"
#include "judge/soak_trend.hpp"
#include "model/nvlink_domains.hpp"
#include "model/readings.hpp"
#include "model/result_readings.hpp"
#include "model/run.hpp"

namespace shakedown::judge {

// A part at both ends of one run. Counters mean nothing across runs, since a reboot may lie between.
template <typename State>
struct Interval {
  State before;
  State after;
  std::size_t task = 0;  // The one that read `after`.
};

struct GpuEvidence {
  GpuState before;
  std::optional<GpuState> after;
  std::size_t after_task = 0;
  std::vector<Interval<GpuState>> earlier;  // In a sign-off, from the runs before the part's last.
  std::vector<std::pair<std::size_t, Telemetry>> telemetry;  // With the task of each.
  std::vector<Trend> trends;
  PlannedReadings planned;
  double best_host_copy_gb_per_s = 0;  // One way.
  // The order's, else the better of what most GPUs of its model support and what this one and its slot do.
  // Nothing where C2C carries the host copies.
  std::optional<PcieLink> expected_link;
  std::optional<C2cLinks> expected_c2c;
  std::optional<int> expected_nvlinks;
};

struct NicEvidence {
  NicState before;
  std::optional<NicState> after;
  std::size_t after_task = 0;
  std::vector<Interval<NicState>> earlier;
  std::vector<Trend> trends;
  bool after_is_planned = false;
  bool serves_a_gpu = false;
  int adapters_per_gpu = 1;  // On its host. The order states their rate together.
  // Its share of the order's, else that of most adapters of its model that serve a GPU.
  std::optional<double> expected_gbit_per_s;
};

// The sensors' readings from all over a run, gathered by part.
struct Evidence {
  explicit Evidence(const Run& judged);

  // How long the run that holds this task took.
  Seconds elapsed_around(std::size_t task) const;

  const Run& run;
  Expectations expected;
  NvlinkDomains domains;
  // By host, then by index.
  std::vector<std::map<int, GpuEvidence>> gpus;
  std::vector<std::map<int, NicEvidence>> nics;
  // How long the run took. If it was cut short, how long its soak had run.
  Seconds elapsed{0};
};

}  // namespace shakedown::judge
