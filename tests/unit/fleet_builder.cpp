#include "fleet_builder.hpp"

#include <algorithm>
#include <cmath>
#include <random>
#include <unordered_map>

#include "core/text.hpp"
#include "judge/judge.hpp"
#include "model/names.hpp"
#include "model/nic_ends.hpp"
#include "plan/placement.hpp"
#include "plan/planner.hpp"
#include "run/schedule.hpp"
#include "suites/list.hpp"

namespace shakedown::fleets {
namespace {

constexpr int sm_count = 132;

bool has(const std::string& text, const char* part) { return text.find(part) != std::string::npos; }

double copy_gb_per_s(const Test& test) {
  const std::string& metric = test.metric;
  const auto gpus = static_cast<double>(test.gpus.size());
  if (test.resource == Resource::hbm) return 1500;
  if (test.resource == Resource::peer_link)
    return has(metric, "all_to_all") ? 340 * gpus
           : has(metric, "_and_")    ? 784
           : has(metric, "/sm")      ? 370
                                     : 396;
  if (has(metric, "all")) return 40 * gpus;
  const double local = has(metric, "_and_") ? 98 : has(metric, "cpu_to_gpu/sm") ? 35.2 : 55.3;
  return has(metric, "remote") ? 0.7 * local : local;
}

double collective_gb_per_s(const Task& task) {
  const std::string& metric = task.test->metric;
  const bool is_exchange = has(metric, "alltoall") || has(metric, "sendrecv");
  const bool in_host = task.hosts.size() == 1;
  const double gpus =
      std::stod(metric.substr(metric.rfind('/') + 1)) / static_cast<double>(task.hosts.size());
  const double bus = in_host       ? (has(metric, "all_reduce") ? 470
                                      : is_exchange             ? 332
                                                                : 345)
                     : is_exchange ? 45
                                   : 46 * gpus;
  const double start_s = in_host ? 25e-6 : 25e-6 * (2 + std::log2(static_cast<double>(task.hosts.size())));
  const double gigabytes = static_cast<double>(task.test->bytes) / 1e9;
  return gigabytes / (start_s + gigabytes / bus);
}

double healthy_value(const Task& task) {
  const Test& test = *task.test;
  if (has(test.metric, "copy/latency")) return test.resource == Resource::pcie ? 1186 : 800;
  if (test.suite == "copy" || test.suite == "nvlink") return copy_gb_per_s(test);
  if (test.suite == "nccl") return collective_gb_per_s(task);
  if (test.suite == "rails") return 46.5;
  if (test.suite == "rdma" || test.suite == "uplinks")
    return test.lower_is_better ? 3.5 : has(test.metric, "both_ways") ? 45 : 49;
  if (test.suite == "screen") return 3200;
  if (test.suite != "gemm") return 45;
  return has(test.metric, "8/") ? 1290 : has(test.metric, "16/") ? 720 : has(test.metric, "tf32") ? 380 : 52;
}

class Measurer {
 public:
  explicit Measurer(const Fleet& fleet) : fleet_{fleet}, random_{fleet.seed} {}

  // The median of nine samples, at the speed of the slowest part on the way.
  Result measure(const Task& task) {
    if (task.test->skip) return {.status = task.test->skip->status, .reason = task.test->skip->reason};
    if (task.test->metric == "screen/sms") return {.status = Status::measured, .value = sm_count};
    double share = 2;
    for (const std::size_t host : task.hosts) {
      if (task.test->gpus.empty() && task.test->nics.empty()) share = std::min(share, offset(host, -1));
      for (const int nic : task.test->nics) share = std::min(share, offset(host, nic));
      for (const int gpu : task.test->gpus) share = std::min(share, offset(host, gpu));
    }
    share *= 1 + fleet_.noise * 1.2533 / 3 * normal_(random_);
    const auto [healthy, is_new] = values_.try_emplace(task.test.get());
    if (is_new) healthy->second = healthy_value(task);
    return {.status = Status::measured,
            .value = task.test->lower_is_better ? healthy->second / share : healthy->second * share};
  }

 private:
  double offset(std::size_t host, int gpu) {
    const auto [found, is_new] = offsets_.try_emplace(host * 64 + static_cast<std::size_t>(gpu + 1));
    if (is_new) found->second = 1 + fleet_.spread * normal_(random_);
    return found->second;
  }

  const Fleet& fleet_;
  std::mt19937 random_;
  std::normal_distribution<double> normal_;
  std::unordered_map<std::size_t, double> offsets_;
  std::unordered_map<const Test*, double> values_;
};

bool has_host(const Task& task, std::size_t host) { return std::ranges::count(task.hosts, host) > 0; }

}  // namespace

Fleet::Fleet(int hosts, int gpus, std::vector<std::string> suites, std::string filter)
    : Fleet{hosts,
            {.gpus = gpus, .gpu_model = "H100"},
            {.suites = std::move(suites), .filter = std::move(filter)}} {}

Fleet::Fleet(int hosts, const plan::HostOrder& host, Options chosen) : options{std::move(chosen)} {
  plan::OrderedHost ordered = plan::imagine_host(host);
  // An HGX board has switches, however many of its GPUs a test uses.
  for (Gpu& gpu : ordered.probe.gpus) {
    gpu.sm_count = sm_count;
    for (PeerLink& link : gpu.peers) link.kind = link.kind == "pcie" ? "pcie" : "nvswitch";
  }
  std::vector<Finding> notes;
  inventory = plan::place(plan::imagine_reports(ordered.machine, ordered.probe, hosts, 1), options, notes);
}

Run Fleet::run() const {
  Run run{.info = {.started = "2026-01-01T00:00:00Z",
                   .options = options,
                   .expectations = JsonText::from_text(order)},
          .inventory = inventory,
          .took = Seconds{60}};
  for (const Suite& suite : suites::all()) {
    if (suite.by_default) run.info.default_suites.emplace_back(suite.name);
  }
  Measurer measurer{*this};
  std::size_t number = 0;
  std::vector<Step> steps = plan::plan_steps(plan::select_suites(suites::all(), options), inventory, options);
  for (int pass = 0; !steps.empty() && pass <= shakedown::run::most_retest_passes; ++pass) {
    for (Step& step : steps) {
      for (Task& task : step) {
        task.step = number;
        Result result = measurer.measure(task);
        for (const Fault& fault : faults) fault(run, task, result);
        run.tasks.push_back(std::move(task));
        run.results.push_back(std::move(result));
      }
      if (contention)
        contention(run, std::span{run.tasks}.last(step.size()), std::span{run.results}.last(step.size()));
      ++number;
    }
    steps = judge::plan_retests(run);
  }
  return run;
}

Fault slow(Filter is_affected, double share) {
  return [is_affected = std::move(is_affected), share](const Run& /*run*/, const Task& task, Result& result) {
    if (is_affected(task)) result.value *= task.test->lower_is_better ? 1 / share : share;
  };
}

Fault broken(Filter is_affected, Kind kind) {
  return [is_affected = std::move(is_affected), kind](const Run& /*run*/, const Task& task, Result& result) {
    if (is_affected(task)) result = {.status = Status::failed, .fault = kind, .reason = "planted"};
  };
}

Filter through(std::size_t host, int gpu, Resource resource) {
  return [=](const Task& task) {
    const Test& test = *task.test;
    if (!test.nics.empty()) return resource == Resource::nic && through_adapter(host, gpu)(task);
    const bool is_collective_over_hosts =
        test.resource == Resource::network && test.execution == Execution::worker_per_gpu;
    if (test.resource != resource &&
        !(is_collective_over_hosts && (resource == Resource::nic || resource == Resource::peer_link)))
      return false;
    return (is_collective_over_hosts || std::ranges::count(test.gpus, gpu) > 0) && has_host(task, host);
  };
}

Filter through_adapter(std::size_t host, int nic) {
  return [=](const Task& task) {
    if (task.test->nics.empty()) return through(host, nic, Resource::nic)(task);
    return std::ranges::count(nics_of(task), part_of(host, ComponentKind::nic, nic)) > 0;
  };
}

Filter through_cable(std::size_t host, int nic) {
  return [=](const Task& task) { return through_adapter(host, nic)(task) && nic_ends(task).size() != 1; };
}

Filter through_gpudirect(std::size_t host, int gpu) {
  return [=](const Task& task) {
    return through_adapter(host, gpu)(task) && (task.test->nics.empty() || !task.test->gpus.empty());
  };
}

Filter between(std::size_t first, std::size_t second) {
  return [=](const Task& task) { return has_host(task, first) && has_host(task, second); };
}

Filter leaving(std::set<std::size_t> hosts) {
  return [hosts = std::move(hosts)](const Task& task) {
    const auto inside =
        std::ranges::count_if(task.hosts, [&](std::size_t host) { return hosts.contains(host); });
    return inside > 0 && inside < std::ssize(task.hosts);
  };
}

Filter of_metric(std::string prefix) {
  return [prefix = std::move(prefix)](const Task& task) { return task.test->metric.starts_with(prefix); };
}

std::set<std::string> findings_of(const Run& run, const Judgement& judgement, Severity severity) {
  std::set<std::string> found;
  for (const Finding& finding : judgement.findings) {
    if (finding.severity != severity) continue;
    std::string place = finding.host ? run.inventory.hosts[*finding.host].name : "run";
    if (finding.peer) place += "-" + run.inventory.hosts[*finding.peer].name;
    if (finding.component) place = join({name_of(finding.component->kind), finding.component->name}, " ");
    if (!finding.part.empty()) place += " " + finding.part;
    place = join({place, name_of(finding.kind)}, " ");
    while (!found.insert(place).second) place += " again";
  }
  return found;
}

std::string verdicts_of(const Judgement& judgement) {
  std::string letters;
  for (const Verdict verdict : judgement.hosts)
    letters += verdict == Verdict::pass ? 'P' : verdict == Verdict::fail ? 'F' : 'I';
  return letters;
}

}  // namespace shakedown::fleets
