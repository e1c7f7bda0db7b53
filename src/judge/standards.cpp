#include "judge/standards.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "core/statistics.hpp"

namespace shakedown::judge {
namespace {

constexpr std::size_t fewest_like_parts = 3;
// A shortfall counts only beyond this many standard errors.
constexpr double noise_guard = 4;

bool matches(const std::string& pattern, const std::string& like) {
  return fnmatch(pattern.c_str(), like.c_str(), 0) == 0;
}

double speed_of(const Run& run, std::size_t task) {
  const double value = run.results[task].value;
  return run.tasks[task].test->lower_is_better ? 1 / std::max(value, 1e-300) : value;
}

// Of the median, as a share of it.
double standard_error(const std::vector<float>& samples) {
  if (samples.size() < 3) return 0;
  const std::vector<double> values{samples.begin(), samples.end()};
  const double middle = median(values);
  return middle > 0
             ? 1.2533 * robust_deviation(values) / std::sqrt(static_cast<double>(values.size())) / middle
             : 0;
}

const Gpu* gpu_of(const Run& run, const Task& task, std::size_t host) {
  const Host& on = run.inventory.hosts[host];
  return !task.test->gpus.empty() ? on.find_gpu(task.test->gpus.front()) : nullptr;
}

// Tests compare only on one model of GPU, or of CPU.
const std::string& model_of(const Run& run, const Task& task) {
  const Host& host = run.inventory.hosts[task.hosts.front()];
  if (const Gpu* gpu = gpu_of(run, task, task.hosts.front())) return gpu->model;
  return task.test->execution == Execution::worker_per_gpu && !host.gpus.empty() ? host.gpus.front().model
                                                                                 : host.cpu_model;
}

}  // namespace

Ends ends_of(const Run& run, const Task& task) {
  const Test& test = *task.test;
  Ends ends;
  if (task.hosts.size() > 1) {
    ends.shape = task.hosts.size() == 2 ? Ends::Shape::pair : Ends::Shape::crowd;
    for (const std::size_t host : task.hosts) {
      const Gpu* gpu = test.gpus.size() == 1 ? gpu_of(run, task, host) : nullptr;
      ends.parts.push_back({host, gpu == nullptr ? ""
                                  : gpu->nic     ? nic_part(*gpu->nic)
                                                 : gpu_part(gpu->index)});
    }
  } else if (test.elastic || test.parts.empty() || test.parts.size() > 2) {
    ends = {Ends::Shape::crowd, {{task.hosts.front()}}};
  } else {
    for (const std::string& part : test.parts) ends.parts.push_back({task.hosts.front(), part});
    if (test.parts.size() == 2 && test.parts[1].starts_with("gpu")) ends.shape = Ends::Shape::pair;
  }
  return ends;
}

bool is_comparable(const Run& run, std::size_t task) {
  const Result& result = run.results[task];
  return result.status == Status::measured && !result.reduced &&
         run.tasks[task].test->tolerance != Tolerance::unjudged;
}

Standards::Standards(const Evidence& evidence)
    : evidence_{evidence}, run_{evidence.run}, group_of_(run_.tasks.size(), -1) {
  std::map<std::tuple<std::string_view, Bytes, std::string_view>, int> numbers;
  for (std::size_t index = 0; index < run_.tasks.size(); ++index) {
    if (!is_comparable(run_, index)) continue;
    const Task& task = run_.tasks[index];
    const auto [number, is_new] = numbers.try_emplace(
        {task.test->metric, task.test->bytes, model_of(run_, task)}, static_cast<int>(groups_.size()));
    if (is_new) {
      Group& group = groups_.emplace_back();
      for (const Floor& floor : evidence.expected.floors) {
        if (matches(floor.match, task.test->metric)) group.floor = &floor;
      }
    }
    group_of_[index] = number->second;
    if (!task.retest_of) groups_[static_cast<std::size_t>(number->second)].tasks.push_back(index);
  }
  for (Group& group : groups_) find_reference(group);
}

// One bad host in four is in half of all pairs, which would drag their plain median down. But every healthy
// part has a best test with a healthy partner, and the median of those bests shows where the healthy tests
// are.
void Standards::find_reference(Group& group) const {
  std::map<Suspect, double> best;
  for (const std::size_t task : group.tasks) {
    Ends ends = ends_of(run_, run_.tasks[task]);
    if (ends.shape == Ends::Shape::single || run_.tasks[task].hosts.size() > 2) ends.parts.resize(1);
    for (const Suspect& part : ends.parts) best[part] = std::max(best[part], speed_of(run_, task));
  }
  if (best.size() < fewest_like_parts || group.tasks.size() < fewest_like_parts) return;
  std::vector<double> bests;
  bests.reserve(best.size());
  for (const auto& [part, speed] : best) bests.push_back(speed);
  std::sort(bests.begin(), bests.end());
  const double typical = bests[bests.size() / 2];
  if (!(typical > 0)) return;
  std::vector<double> distances;
  distances.reserve(bests.size());
  for (const double speed : bests) distances.push_back(std::abs(speed / typical - 1));
  std::sort(distances.begin(), distances.end());
  // From the nearer half, so that a bad minority cannot widen it. Bests scatter less than single tests do.
  group.spread =
      1.4826 * distances[(distances.size() - 1) / 2] * (group.tasks.size() > bests.size() ? 1.5 : 1);

  std::vector<double> healthy;
  for (const std::size_t task : group.tasks) {
    if (speed_of(run_, task) >= typical * (1 - std::max(0.04, noise_guard * group.spread)))
      healthy.push_back(speed_of(run_, task));
  }
  group.reference = median(healthy);
}

std::optional<Shortfall> Standards::against_like_tests(std::size_t task, const Group& group) const {
  if (!group.reference) return std::nullopt;
  const Test& test = *run_.tasks[task].test;
  const Limits& limits = evidence_.expected.limits;
  const auto [warn, fail] = test.tolerance == Tolerance::link ? std::pair{limits.link_warn, limits.link_fail}
                            : test.tolerance == Tolerance::compute
                                ? std::pair{limits.compute_warn, limits.compute_fail}
                                : std::pair{limits.advisory_warn, 2.0};
  const double share = 1 - speed_of(run_, task) / *group.reference;
  if (share <= std::min(warn, fail)) return std::nullopt;
  // However noisy, under half of the others' speed is a fault.
  const double noise = noise_guard * std::max(group.spread, standard_error(run_.results[task].samples_s));
  if (share <= noise && (share <= 0.5 || noise_guard * group.spread > 0.5)) return std::nullopt;
  // Small transfers time the start of a copy more than the link, and that varies among healthy parts.
  const bool is_small = test.bytes > 0 && test.bytes < MiB && test.tolerance == Tolerance::link &&
                        run_.info.source != Source::simulated;
  if (is_small && share <= limits.advisory_warn) return std::nullopt;
  return Shortfall{share > fail && !is_small ? Severity::fail : Severity::warn,
                   test.lower_is_better ? 1 / *group.reference : *group.reference, share, "on like parts"};
}

std::optional<double> Standards::rated_speed(const Task& task) const {
  const Test& test = *task.test;
  const Gpu* gpu = gpu_of(run_, task, task.hosts.front());
  if (gpu == nullptr) return std::nullopt;
  const GpuEvidence& own = evidence_.gpus[task.hosts.front()].at(gpu->index);
  const bool is_one_way_to_host =
      matches("copy/cpu_to_gpu/*", test.metric) || matches("copy/gpu_to_cpu/*", test.metric);
  // Remote memory may be several times slower by design.
  if (is_one_way_to_host && own.expected_link &&
      (test.metric.ends_with("/local") || test.metric.ends_with("/near")))
    return own.expected_link->gb_per_s();
  if (matches("copy/local/*", test.metric) && own.before.hbm_gb_per_s) return *own.before.hbm_gb_per_s / 2;
  if (matches("copy/gpu_to_gpu/dma/*/nv*", test.metric)) {
    const double each = gpu->compute_capability >= 100 ? 50 : gpu->compute_capability >= 70 ? 25 : 20;
    const auto direct = part_number(test.metric.substr(test.metric.rfind('/') + 1), "nvlink");
    const int links = direct.value_or(own.expected_nvlinks.value_or(0));
    if (links > 0) return each * links;
  }
  if (test.metric == "rails/sendrecv" && gpu->nic) {
    const auto& nics = evidence_.nics[task.hosts.front()];
    const auto sharers = std::count_if(run_.inventory.hosts[task.hosts.front()].gpus.begin(),
                                       run_.inventory.hosts[task.hosts.front()].gpus.end(),
                                       [&](const Gpu& other) { return other.nic == gpu->nic; });
    if (const auto rate = nics.at(*gpu->nic).expected_gbit_per_s)
      return *rate / 8 / static_cast<double>(sharers);
  }
  return std::nullopt;
}

std::optional<Shortfall> Standards::against_floor(std::size_t index, const Group& group) const {
  const Task& task = run_.tasks[index];
  const Test& test = *task.test;
  const double value = run_.results[index].value;
  const Gpu* gpu = gpu_of(run_, task, task.hosts.front());
  if ((gpu != nullptr && gpu->mig) || test.lower_is_better) return std::nullopt;
  // Floors are for transfers that fill a link. Simulated links have no start-up cost.
  const auto is_large = [&](Bytes least) {
    return test.bytes >= (run_.info.source == Source::simulated ? std::min(least, MiB) : least);
  };
  const Severity worst = test.tolerance == Tolerance::advisory ? Severity::warn : Severity::fail;

  if (group.floor != nullptr && is_large(group.floor->min_size)) {
    if (value >= group.floor->min) return std::nullopt;
    const std::string source = !group.floor->source.empty() ? group.floor->source : evidence_.expected.name;
    return Shortfall{worst, group.floor->min, 1 - value / group.floor->min,
                     source.empty() ? "as the floor" : fmt::format("as the floor ({})", source)};
  }
  const auto rated =
      is_large(test.resource == Resource::pcie ? 64 * MiB : 256 * MiB) ? rated_speed(task) : std::nullopt;
  if (!rated) return std::nullopt;
  const Limits& limits = evidence_.expected.limits;
  const bool by_sm = test.resource == Resource::pcie && matches("*/sm/*", test.metric);
  const double fail = by_sm ? limits.sm_rated_fail : limits.rated_fail;
  const double least = value < fail * *rated ? fail : by_sm ? limits.sm_rated_warn : limits.rated_warn;
  if (value >= least * *rated) return std::nullopt;
  return Shortfall{value < fail * *rated ? worst : Severity::warn, least * *rated,
                   1 - value / (least * *rated),
                   fmt::format("as {:.0f}% of the rated {}", least * 100, format_value(*rated))};
}

std::optional<Shortfall> Standards::assess(std::size_t task) const {
  if (group_of_[task] < 0) return std::nullopt;
  const Group& group = groups_[static_cast<std::size_t>(group_of_[task])];
  auto like = against_like_tests(task, group);
  auto floor = against_floor(task, group);
  return like && (!floor || like->severity >= floor->severity) ? like : floor;
}

}  // namespace shakedown::judge
