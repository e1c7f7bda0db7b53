#include "judge/signoff/reach.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/result_readings.hpp"

namespace shakedown::judge {
namespace {

// Work of one run that every host owes.
struct Duty {
  const Reach* run;
  Reach::Work work;
  std::vector<const Reach*> done_by;
};

// A soak of a few repaired hosts is no duty of the rest. If no work reached most hosts, all of it is.
std::vector<Duty> find_duties(const std::vector<const Reach*>& runs, std::size_t hosts) {
  std::vector<Duty> all;
  std::vector<Duty> of_most;
  for (const Reach* run : runs) {
    for (const Reach::Work& work : run->work) {
      Duty& duty = all.emplace_back(Duty{run, work});
      std::set<std::size_t> reached;
      for (const Reach* other : runs) {
        if (!other->covers(*run, work)) continue;
        duty.done_by.push_back(other);
        for (const auto& [host, gpus] : other->gpus) reached.insert(host);
      }
      if (2 * reached.size() > hosts) of_most.push_back(duty);
    }
  }
  return of_most.empty() ? all : of_most;
}

bool has_done(const Duty& duty, std::size_t id, const Host& host) {
  std::set<int> gpus;
  for (const Gpu& gpu : host.gpus) {
    if (duty.work.uses_gpus) gpus.insert(gpu.index);
  }
  return std::ranges::any_of(duty.done_by, [&](const Reach* run) { return run->had(id, gpus); });
}

// Empty, for all, unless every run had --gpus.
std::vector<int> gpus_of(const std::vector<Duty>& duties) {
  std::set<int> gpus;
  for (const Duty& duty : duties) {
    const std::vector<int>& chosen = duty.run->options.gpus;
    if (chosen.empty()) return {};
    gpus.insert(chosen.begin(), chosen.end());
  }
  return {gpus.begin(), gpus.end()};
}

// A limit of one run binds the sign-off unless each of its suites has also run without one.
Options options_of(const std::vector<Duty>& duties) {
  Options joint{.gpus = gpus_of(duties), .deadline = duties.front().run->options.deadline};
  std::set<std::string> suites;
  std::optional<Seconds> longest;
  for (const Duty& duty : duties) {
    const Options& own = duty.run->options;
    const auto binds = [&](auto is_limited) {
      return std::ranges::all_of(duties, [&](const Duty& other) {
        return other.work.suite != duty.work.suite || is_limited(other.run->options);
      });
    };
    if (binds([](const Options& of) { return !of.filter.empty(); })) joint.filter = own.filter;
    if (binds([](const Options& of) { return !of.sizes.empty(); })) joint.sizes = own.sizes;
    joint.host_only |= binds([](const Options& of) { return of.host_only; });
    joint.telemetry &= !binds([](const Options& of) { return !of.telemetry; });
    joint.profile = std::max(joint.profile, own.profile);
    joint.ranks_per_gpu = std::max(joint.ranks_per_gpu, own.ranks_per_gpu);
    if (duty.work.is_timed) longest = std::max(longest, std::optional{own.duration});
    suites.insert(duty.work.suite);
  }
  joint.duration = longest.value_or(joint.duration);
  joint.suites.assign(suites.begin(), suites.end());
  return joint;
}

}  // namespace

bool uses_gpus(const Test& test) { return !test.gpus.empty() || test.execution == Execution::worker_per_gpu; }

Reach::Reach(std::string run_name, const Run& run, const std::vector<HostThen>& hosts)
    : name{std::move(run_name)}, options{run.info.options}, finished{run.took.has_value()} {
  const std::vector<std::string>& chosen = options.suites.empty() ? run.info.default_suites : options.suites;
  suites.insert(chosen.begin(), chosen.end());
  std::set<const Test*> seen;
  for (const Task& task : run.tasks) {
    const Test& test = *task.test;
    if (!seen.insert(&test).second) continue;
    suites.insert(test.suite);
    work.insert(
        {test.suite, uses_gpus(test), task.hosts.size() > 1, planned_readings(test, options).gemm_series});
  }
  for (const std::string& suite : suites) work.insert({suite});
  for (const HostThen& host : hosts) gpus[host.id] = host.gpus;
}

bool Reach::covers(const Reach& other, const Work& wanted) const {
  const Options& theirs = other.options;
  return suites.contains(wanted.suite) && options.profile >= theirs.profile &&
         (options.filter.empty() || options.filter == theirs.filter) &&
         (options.sizes.empty() || options.sizes == theirs.sizes) &&
         !(wanted.uses_gpus && options.host_only) && (!wanted.is_between_hosts || gpus.size() > 1) &&
         (!wanted.is_timed || options.duration >= theirs.duration);
}

bool Reach::covers(const Reach& other) const {
  return std::ranges::all_of(other.work, [&](const Work& wanted) { return covers(other, wanted); });
}

bool Reach::had(std::size_t id, const std::set<int>& wanted) const {
  const auto host = gpus.find(id);
  return host != gpus.end() && std::ranges::includes(host->second, wanted);
}

JointReach join_reaches(const std::vector<const Reach*>& runs, const Inventory& delivery) {
  const std::vector<Duty> duties = find_duties(runs, delivery.hosts.size());
  if (duties.empty()) return {runs.front()->options};
  JointReach joint{options_of(duties)};
  for (std::size_t id = 0; id < delivery.hosts.size(); ++id) {
    std::set<std::string_view> listed;
    for (const Duty& duty : duties) {
      if (has_done(duty, id, delivery.hosts[id]) || !listed.insert(duty.work.suite).second) continue;
      joint.arrears.push_back(
          {id, duty.work.suite,
           fmt::format("this host, or one of its GPUs, has not had the suite as it ran in {}",
                       duty.run->name)});
    }
  }
  return joint;
}

}  // namespace shakedown::judge
