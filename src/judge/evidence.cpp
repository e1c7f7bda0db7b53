#include "judge/evidence.hpp"

#include "judge/cases.hpp"
#include "model/c2c.hpp"
#include "model/metrics.hpp"
#include "model/origins.hpp"
#include "model/typed_readings.hpp"

namespace shakedown::judge {
namespace {

void add_planned_readings(Evidence& evidence, const Task& task) {
  const Test& test = *task.test;
  const PlannedReadings planned = planned_readings(test, evidence.run.info.options);
  if (planned.nic_state) {
    for (auto& [index, nic] : evidence.nics[task.hosts.front()])
      nic.after_is_planned |= test.nics.empty() || std::ranges::count(test.nics, index) > 0;
  }
  if (!planned.telemetry) return;
  for (auto& [index, gpu] : evidence.gpus[task.hosts.front()]) {
    if (!test.gpus.empty() && std::find(test.gpus.begin(), test.gpus.end(), index) == test.gpus.end())
      continue;
    gpu.planned.telemetry = true;
    gpu.planned.gpu_state |= planned.gpu_state;
    gpu.planned.gemm_series |= planned.gemm_series;
  }
}

// Only a new best has its metric looked up, since a fleet has a great many copies.
void add_host_copy(std::map<int, GpuEvidence>& gpus, const Test& test, double value) {
  if (test.resource != Resource::pcie || test.gpus.size() != 1 || !gpus.contains(test.gpus.front())) return;
  double& best = gpus[test.gpus.front()].best_host_copy_gb_per_s;
  if (!(value > best)) return;
  const Rating rating = metric_of(test).rating;
  if (rating.hop == Hop::host_link && rating.multiple == 1) best = value;
}

// Within one run the last reading includes the others.
template <typename State>
void add_interval(const Run& run, std::vector<Interval<State>>& intervals, Interval<State> interval) {
  if (!intervals.empty() && origin_of(run, intervals.back().task) == origin_of(run, interval.task))
    intervals.pop_back();
  intervals.push_back(std::move(interval));
}

void add_readings(Evidence& evidence, std::size_t task) {
  const Test& test = *evidence.run.tasks[task].test;
  const Result& result = evidence.run.results[task];
  const std::size_t host = evidence.run.tasks[task].hosts.front();
  auto& gpus = evidence.gpus[host];
  add_host_copy(gpus, test, result.value);
  ResultReadings readings = readings_of(test, result);
  evidence.elapsed = std::max(evidence.elapsed, readings.elapsed);
  for (GpuReadings& read : readings.gpus) {
    if (!gpus.contains(read.gpu)) continue;
    GpuEvidence& gpu = gpus[read.gpu];
    if (read.telemetry) gpu.telemetry.emplace_back(task, std::move(*read.telemetry));
    for (const SeriesLine& line : read.series) gpu.trends.push_back(trend_of(task, line));
    if (!read.state) continue;
    if (read.start) {
      add_interval(evidence.run, gpu.earlier, {std::move(*read.start), std::move(*read.state), task});
      continue;
    }
    gpu.after = std::move(read.state);
    gpu.after_task = task;
  }
  if (readings.nics.empty() && readings.nic_series.empty())
    return;  // As for most of a fleet's million tasks.
  for (auto& [index, nic] : evidence.nics[host]) {
    for (const SeriesLine& line : readings.nic_series[index]) nic.trends.push_back(trend_of(task, line));
    if (!readings.nics.contains(index)) continue;
    if (readings.nic_starts.contains(index)) {
      add_interval(evidence.run, nic.earlier, {readings.nic_starts[index], readings.nics[index], task});
      continue;
    }
    nic.after = std::move(readings.nics[index]);
    nic.after_task = task;
  }
}

// NVML may give the GPU's own maximum where its slot is built for less. The slot's figure counts only if the
// GPU confirms it under load, since a virtual machine makes its slots up.
std::optional<PcieLink> link_supported(const Gpu& gpu, const GpuEvidence& own) {
  if (!own.before.link_capable) return std::nullopt;
  for (const auto& [task, telemetry] : own.telemetry) {
    for (const PcieHop& hop : telemetry.hops) {
      if (hop.pci == gpu.pci && hop.now == hop.capable && telemetry.link == hop.capable) return hop.capable;
    }
  }
  return own.before.link_capable;
}

// With all of a GPU's links down, NVML may list none.
std::optional<int> nvlinks_built_in(const Gpu& gpu, const GpuState& state) {
  if (state.nvlinks_fitted != 0) return state.nvlinks_fitted;
  return gpu.compute_capability >= 90 ? 18 : gpu.compute_capability >= 80 ? 12 : 6;
}

void expect_of_gpus(Evidence& evidence) {
  struct Votes {
    Majority<PcieLink> link;
    Majority<int> nvlinks;
  };
  std::map<std::string, Votes> by_model;
  const std::vector<Host>& hosts = evidence.run.inventory.hosts;
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    for (const Gpu& gpu : hosts[host].gpus) {
      const GpuEvidence& own = evidence.gpus[host][gpu.index];
      if (const auto link = link_supported(gpu, own)) by_model[gpu.model].link.add(*link);
      if (own.before.nvlinks_up) by_model[gpu.model].nvlinks.add(*own.before.nvlinks_up);
    }
  }
  const Expectations& named = evidence.expected;
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    for (const Gpu& gpu : hosts[host].gpus) {
      GpuEvidence& own = evidence.gpus[host][gpu.index];
      const Votes& fleet = by_model[gpu.model];
      const PcieLink capable = link_supported(gpu, own).value_or(PcieLink{});
      const PcieLink usual = fleet.link.is_clear() ? *fleet.link.winner() : capable;
      const PcieLink link{named.pcie_generation.value_or(std::max(capable.generation, usual.generation)),
                          named.pcie_width.value_or(std::max(capable.width, usual.width))};
      own.expected_c2c = expected_c2c(gpu, own.before);
      if (link.generation > 0 && link.width > 0 && !own.expected_c2c) own.expected_link = link;

      const bool on_switch = std::any_of(gpu.peers.begin(), gpu.peers.end(), [](const PeerLink& peer) {
        return kind_of(peer) == PeerLinkKind::nvswitch;
      });
      const bool uses_all = on_switch || (hosts[host].gpus.size() > 1 && is_socketed(gpu));
      own.expected_nvlinks =
          named.nvlinks
              ? named.nvlinks
              : std::max(fleet.nvlinks.winner(), uses_all ? nvlinks_built_in(gpu, own.before) : std::nullopt);
      if (gpu.mig) own.expected_nvlinks.reset();  // MIG turns them off.
    }
  }
}

void expect_of_nics(Evidence& evidence) {
  std::map<std::string, Majority<double>> by_model;
  const std::vector<Host>& hosts = evidence.run.inventory.hosts;
  for (const bool counting : {true, false}) {
    for (std::size_t host = 0; host < hosts.size(); ++host) {
      for (const Nic& nic : hosts[host].nics) {
        NicEvidence& own = evidence.nics[host][nic.index];
        if (!own.serves_a_gpu) continue;
        if (counting && nic.active && own.before.gbit_per_s) by_model[nic.model].add(*own.before.gbit_per_s);
        if (counting) continue;
        const std::optional<double> usual = by_model[nic.model].winner();
        const auto& ordered = evidence.expected.nic_gbit_per_s;
        own.expected_gbit_per_s = ordered ? ordered : usual;
        if (ordered && own.adapters_per_gpu > 1)
          own.expected_gbit_per_s =
              std::max(*own.expected_gbit_per_s / own.adapters_per_gpu, usual.value_or(0));
      }
    }
  }
}

}  // namespace

Evidence::Evidence(const Run& judged)
    : run{judged},
      expected{parse_expectations(judged.info.expectations, "the run's expectations")},
      domains{judged.inventory} {
  for (const Host& host : run.inventory.hosts) {
    auto& own_gpus = gpus.emplace_back();
    auto& own_nics = nics.emplace_back();
    for (const Nic& nic : host.nics) own_nics[nic.index].before = state_of(nic);
    std::size_t most_nics = 1;
    for (const Gpu& gpu : host.gpus) {
      own_gpus[gpu.index].before = state_of(gpu);
      for (const int nic : gpu.all_nics()) own_nics[nic].serves_a_gpu = true;
      most_nics = std::max(most_nics, gpu.extra_nics.size() + 1);
    }
    for (auto& [index, nic] : own_nics) nic.adapters_per_gpu = static_cast<int>(most_nics);
  }
  for (std::size_t task = 0; task < run.tasks.size(); ++task) {
    add_planned_readings(*this, run.tasks[task]);
    add_readings(*this, task);
  }
  elapsed = run.took.value_or(elapsed);
  expect_of_gpus(*this);
  expect_of_nics(*this);
}

Seconds Evidence::elapsed_around(std::size_t task) const {
  const Origin* origin = origin_of(run, task);
  return origin != nullptr ? origin->took.value_or(elapsed) : elapsed;
}

}  // namespace shakedown::judge
