#include "judge/standards.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "core/statistics.hpp"
#include "core/text.hpp"
#include "judge/crowds.hpp"
#include "judge/floors.hpp"
#include "judge/nic_capacity.hpp"
#include "judge/slow_ends.hpp"
#include "model/metric_names.hpp"
#include "model/route.hpp"

namespace shakedown::judge {
namespace {

// Tests compare only on one model of GPU, or of CPU.
const std::string& model_of(const Task& task, const Host& host) {
  const std::vector<const Gpu*> gpus = gpus_in(task, host);
  return gpus.empty() ? host.cpu_model : gpus.front()->model;
}

// What makes routes unlike, beyond the metric's name and the rating.
std::string describe_route(const Inventory& inventory, const Task& task, const Rating& rating) {
  std::set<std::string> ends;
  for (const NicEnd& end : nic_ends(task)) ends.insert(traits_of(inventory, end));
  if (!ends.empty()) return join({ends.begin(), ends.end()});
  for (const std::size_t index : task.hosts) {
    const Host& host = inventory.hosts[index];
    std::string end = model_of(task, host);
    const std::vector<const Gpu*> gpus = gpus_in(task, host);
    if (span_of(task) == Span::nic_pair && !gpus.empty()) {
      const Gpu& gpu = *gpus.front();
      const auto nic = std::ranges::find(host.nics, gpu.nic, &Nic::index);
      if (nic != host.nics.end())
        end += fmt::format("|{}{}", gpu.shares_switch_with(*nic), gpu.numa == nic->numa);
    }
    if (rating.hop == Hop::host_link && !gpus.empty())
      end += fmt::format("|{}", gpus.front()->bridges.size());
    // With more than two NUMA nodes, "remote" covers several distances.
    if (span_of(task) == Span::parts &&
        std::ranges::count(host.numa_nodes, true, &NumaNode::holds_host_memory) > 2) {
      std::set<int> nodes;
      for (const Component& part : route_of(inventory, task).ends) {
        const Gpu* gpu = part.kind == ComponentKind::gpu ? host.find_gpu(part.index) : nullptr;
        if (gpu != nullptr && task.test->resource != Resource::peer_link)
          nodes.insert(gpu->numa.value_or(-1));
        if (part.kind == ComponentKind::numa) nodes.insert(part.index);
      }
      if (nodes.size() == 2) end += fmt::format("|{}-{}", *nodes.begin(), *nodes.rbegin());
    }
    ends.insert(std::move(end));
  }
  return join({ends.begin(), ends.end()});
}

std::vector<std::size_t> without_retests(const Run& run, std::vector<std::size_t> tasks) {
  std::erase_if(tasks, [&](std::size_t task) { return run.tasks[task].retest_of.has_value(); });
  return tasks;
}

// The hosts' classes, as one number that differs for unlike sets.
std::size_t classes_of(const Capacities& capacities, const Task& task) {
  std::size_t mixed = task.hosts.size();
  for (const std::size_t host : task.hosts)
    mixed = mixed * 1'000'003 + static_cast<std::size_t>(capacities.class_of(host));
  return mixed;
}

constexpr std::string_view in_one_domain = "|inside an NVLink domain";

// A collective is a peer only of those whose hosts are joined in the same way.
std::string describe_joins(const Sites& sites, const NvlinkDomains& domains, const Task& task,
                           const Result& result) {
  if (task.hosts.size() == 1) return "";
  std::string joins;
  if (task.test->execution == Execution::worker_per_gpu && task.test->resource == Resource::network) {
    if (domains.carried(task, result)) return std::string{in_one_domain};
    joins = domains.division_of(task.hosts);
  }
  return task.hosts.size() > 2 && sites.is_across_leaves(task) ? joins + "|across leaves" : joins;
}

// Inside an NVLink domain, a collective is held to what one inside a host is.
Metric metric_in_a_domain(Test test) {
  test.resource = Resource::peer_link;
  Metric metric = metric_of(test);
  metric.basis = Basis::none;
  return metric;
}

}  // namespace

Standards::Standards(const Evidence& evidence)
    : evidence_{evidence},
      run_{evidence.run},
      sites_{run_.inventory},
      is_crowded_{find_crowded(run_, sites_)},
      cohort_of_(run_.tasks.size(), -1) {
  const Capacities capacities{evidence};
  form_cohorts(capacities);
  add_derived_limits(capacities);
  for (Cohort& cohort : cohorts_) add_peer_limit(cohort);
  for (std::size_t task = 0; task < run_.tasks.size(); ++task) {
    const std::optional<std::size_t>& original = run_.tasks[task].retest_of;
    if (original && is_crowded_[*original] && !is_crowded_[task] &&
        run_.tasks[task].hosts == run_.tasks[*original].hosts && shortfall_of(task))
      slow_alone_too_.insert(*original);
  }
}

void Standards::form_cohorts(const Capacities& capacities) {
  std::map<std::tuple<std::string_view, Bytes, Tolerance, std::string>, int> numbers;
  const auto cohort_for = [&](std::size_t index, const std::string& joins) {
    const Task& task = run_.tasks[index];
    const Metric metric = joins == in_one_domain ? metric_in_a_domain(*task.test) : metric_of(*task.test);
    if (metric.spread == Spread::unjudged) return -1;
    const std::optional<Capacity> capacity = capacities.of(task, metric.rating);
    std::string route = describe_route(run_.inventory, task, metric.rating);
    // Parts of one model should be as fast as each other, whatever their memory's clock is said to be.
    if (capacity && metric.rating.hop != Hop::gpu_memory) route += fmt::format("|{}", capacity->speed);
    route += "|" + joins;
    const auto [number, is_new] =
        numbers.try_emplace({task.test->metric, task.test->bytes, task.test->tolerance, std::move(route)},
                            static_cast<int>(cohorts_.size()));
    if (is_new) {
      cohorts_.push_back({index, metric, model_of(task, run_.inventory.hosts[task.hosts.front()])});
      if (joins == in_one_domain) cohorts_.back().metric_in_domain = task.test->metric + "/nvlink";
      add_absolute_limit(cohorts_.back(), capacity);
    }
    return number->second;
  };
  // A fleet has a million tasks, but few tests and few classes of host.
  std::unordered_map<const Test*, std::map<std::pair<std::size_t, std::string>, int>> known;
  for (std::size_t index = 0; index < run_.tasks.size(); ++index) {
    const Task& task = run_.tasks[index];
    if (run_.results[index].status != Status::measured || run_.results[index].reduced) continue;
    const std::string joins = describe_joins(sites_, evidence_.domains, task, run_.results[index]);
    const auto [cohort, is_new] = known[task.test.get()].try_emplace({classes_of(capacities, task), joins});
    if (is_new) cohort->second = cohort_for(index, joins);
    cohort_of_[index] = cohort->second;
    if (cohort->second >= 0) cohorts_[static_cast<std::size_t>(cohort->second)].tasks.push_back(index);
  }
}

// A floor from the order takes the place of the rating, unless it says otherwise.
void Standards::add_absolute_limit(Cohort& cohort, const std::optional<Capacity>& capacity) const {
  const Task& task = run_.tasks[cohort.first_task];
  const Test& test = *task.test;
  const Rating& rating = cohort.metric.rating;
  const std::vector<const Gpu*> gpus = gpus_in(task, run_.inventory.hosts[task.hosts.front()]);
  if (!gpus.empty() && gpus.front()->mig) return;
  for (const Floor& floor : evidence_.expected.floors) {
    if (!is_meant_for(floor, run_.inventory, task, capacity)) continue;
    const bool matches =
        matches_metric(floor.match, test.metric) ||
        (!cohort.metric_in_domain.empty() && matches_metric(floor.match, cohort.metric_in_domain));
    if (!test.lower_is_better && matches) cohort.floor = test.bytes >= floor.min_size ? &floor : nullptr;
  }
  if (cohort.floor != nullptr && cohort.floor->min > 0)
    cohort.limits.push_back(limit_from_floor(*cohort.floor, test));
  if (replaces_rating(cohort.floor)) return;
  if (rating.hop == Hop::load_latency) {
    cohort.limits.push_back(limit_on_load_latency());
  } else if (capacity && test.bytes >= rating.least_size) {
    Limit limit = limit_from_rating(task, rating, *capacity, evidence_.expected.limits);
    if (limit.warn > 0) cohort.limits.push_back(std::move(limit));
  }
}

// A collective is held to what the simpler tests showed that the same links carry.
void Standards::add_derived_limits(const Capacities& capacities) {
  const auto gpus_per_host = [&](const Cohort& cohort) {
    return cohort.metric.rating.ranks / static_cast<int>(run_.tasks[cohort.first_task].hosts.size());
  };
  // By model, and by the GPUs that each host gave to it if it is a collective itself.
  std::map<std::tuple<Basis, std::string_view, int>, double> slowest;
  for (const Cohort& cohort : cohorts_) {
    constexpr Bytes fills_the_link = 256 * MiB;
    if (cohort.metric.basis == Basis::none || run_.tasks[cohort.first_task].test->bytes < fills_the_link)
      continue;
    std::vector<double> speeds;
    speeds.reserve(cohort.tasks.size());
    for (const std::size_t task : cohort.tasks) speeds.push_back(speed_of(run_, task));
    const double speed = median(std::move(speeds));
    double& least =
        slowest.try_emplace({cohort.metric.basis, cohort.model, gpus_per_host(cohort)}, speed).first->second;
    least = std::min(least, speed);
  }
  for (Cohort& cohort : cohorts_) {
    const Task& task = run_.tasks[cohort.first_task];
    const Rating& rating = cohort.metric.rating;
    if (!rating.collective || replaces_rating(cohort.floor) || task.test->bytes < rating.least_size) continue;
    const auto from = [&](Basis basis, int times, const char* name) -> std::optional<Capacity> {
      const int gpus = basis == Basis::host_pair_collective ? gpus_per_host(cohort) : 0;
      const auto found = slowest.find({basis, cohort.model, gpus});
      if (found == slowest.end() || !(found->second * times > 0)) return std::nullopt;
      return Capacity{found->second * times, name, capacities.is_on_nvlink(task, rating)};
    };
    const bool uses_all_nics = rating.hop == Hop::all_nics;
    std::optional<Capacity> measured =
        task.hosts.size() == 1 || !cohort.metric_in_domain.empty()
            ? from(Basis::pair_copy, 1, "the copies between its GPUs")
        : uses_all_nics ? from(Basis::rail, gpus_per_host(cohort), "the sum of a host's rails")
                        : from(Basis::rail, 1, "one rail");
    if (!measured && uses_all_nics && task.hosts.size() > 2)
      measured = from(Basis::host_pair_collective, 1, "the all-reduce between two hosts");
    if (measured) cohort.limits.push_back(limit_from_results(task, rating, *measured));
  }
}

void Standards::add_peer_limit(Cohort& cohort) {
  const Task& first = run_.tasks[cohort.first_task];
  const Spread spread = cohort.metric.spread;
  const Limits& order = evidence_.expected.limits;
  std::vector<std::size_t> undisturbed = cohort.tasks;
  std::erase_if(undisturbed, [&](std::size_t task) { return is_crowded_[task]; });
  const auto reference = find_reference(run_, without_retests(run_, undisturbed), spread,
                                        peer_limits_for(*first.test, spread, order));
  if (!reference) return;
  cohort.limits.push_back(limit_from_peers(*reference));
  if (spread != Spread::network || first.hosts.size() != 2 || !reference->limits.fail) return;
  const PeerLimits of_an_end = peer_limits_for(*first.test, Spread::steady, order);
  for (const SlowEnd& end : find_slow_ends(run_, sites_, undisturbed, reference->speed,
                                           std::max(of_an_end.warn, reference->noise))) {
    const Severity severity = end.shortfall > of_an_end.fail ? Severity::fail : Severity::warn;
    for (const std::size_t task : end.tasks) on_slow_ends_[task] = std::max(on_slow_ends_[task], severity);
  }
}

std::optional<Shortfall> Standards::assess(std::size_t task) const {
  return is_crowded_[task] && !slow_alone_too_.contains(task) ? std::nullopt : shortfall_of(task);
}

std::string_view Standards::kind_of(std::size_t task) const {
  if (is_judged(task)) {
    const std::string& in_domain = cohorts_[static_cast<std::size_t>(cohort_of_[task])].metric_in_domain;
    if (!in_domain.empty()) return in_domain;
  }
  return run_.tasks[task].test->metric;
}

std::vector<std::size_t> Standards::slow_in_a_crowd() const {
  std::vector<std::pair<double, std::size_t>> slow;
  for (std::size_t task = 0; task < run_.tasks.size(); ++task) {
    const auto shortfall =
        is_crowded_[task] && !run_.tasks[task].retest_of ? shortfall_of(task) : std::nullopt;
    if (shortfall) slow.emplace_back(-shortfall->share, task);
  }
  std::ranges::sort(slow);
  std::vector<std::size_t> tasks;
  tasks.reserve(slow.size());
  for (const auto& [share, task] : slow) tasks.push_back(task);
  return tasks;
}

std::optional<Shortfall> Standards::shortfall_of(std::size_t task) const {
  if (!is_judged(task)) return std::nullopt;
  const double speed = speed_of(run_, task);
  std::optional<Shortfall> worst;
  for (const Limit& limit : cohorts_[static_cast<std::size_t>(cohort_of_[task])].limits) {
    std::optional<Severity> severity;
    if (speed < limit.warn) severity = speed < limit.fail ? Severity::fail : Severity::warn;
    if (const auto end = on_slow_ends_.find(task); limit.typical && end != on_slow_ends_.end())
      severity = std::max(severity.value_or(Severity::warn), end->second);
    // Peers come last and win a tie, since they say best what this hardware can do.
    if (!severity || (worst && (limit.typical ? *severity < worst->severity : *severity <= worst->severity)))
      continue;
    const double expected =
        limit.typical.value_or(severity == Severity::fail ? limit.decisive() : limit.warn);
    worst = {*severity, 1 - speed / expected,
             run_.tasks[task].test->lower_is_better ? 1 / expected : expected, &limit};
  }
  return worst;
}

double Standards::loss_against_peers(std::size_t task) const {
  const std::vector<Limit>& limits = cohorts_[static_cast<std::size_t>(cohort_of_[task])].limits;
  return limits.empty() || !limits.back().typical ? 0 : 1 - speed_of(run_, task) / *limits.back().typical;
}

bool Standards::is_clearly_good(std::size_t task) const {
  if (!is_judged(task) || shortfall_of(task)) return false;
  const Cohort& cohort = cohorts_[static_cast<std::size_t>(cohort_of_[task])];
  if (cohort.limits.empty() || !cohort.limits.back().typical || cohort.metric.spread != Spread::network)
    return true;
  // A level of paths that lies just at the limit would otherwise clear and accuse at random.
  const Limit& peers = cohort.limits.back();
  return speed_of(run_, task) >= (peers.warn + *peers.typical) / 2;
}

}  // namespace shakedown::judge
