#include "plan/planner.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "core/error.hpp"
#include "core/text.hpp"
#include "plan/chosen_gpus.hpp"
#include "plan/name_filter.hpp"

namespace shakedown::plan {
namespace {

using SharedTest = std::shared_ptr<const Test>;

// Everything that suites plan from. Hosts of one shape share their tests, which keeps a fleet's plan small.
std::string shape_of(const Host& host) {
  std::string shape = host.no_gpu_reason;
  for (const NumaNode& node : host.numa_nodes) {
    shape += fmt::format("|n{} {} {} {} {}", node.id, node.cores.size(), node.holds_host_memory, node.package,
                         node.memory / GiB);
  }
  for (const Gpu& gpu : host.gpus) {
    shape += fmt::format("|g{} {} {} {} {} {} {} {}", gpu.index, gpu.model, gpu.numa.value_or(-1),
                         gpu.binding.cpu_numa, gpu.binding.cores.size(), gpu.memory, gpu.nic.value_or(-1),
                         gpu.bridges.size());
    for (const Gpu& other : host.gpus) shape += gpu.shares_switch_with(other) ? 's' : '-';
    for (const int rank : gpu.visible_to) {
      shape +=
          fmt::format(" r{}", std::find(host.ranks.begin(), host.ranks.end(), rank) - host.ranks.begin());
    }
    for (const PeerLink& link : gpu.peers)
      shape += fmt::format(" p{}{}{}", link.gpu, link.accessible, link.kind);
  }
  for (const Nic& nic : host.nics) shape += fmt::format("|i{} {}", nic.index, nic.rdma);
  return shape;
}

SharedTest complete(Test test, const Suite& suite) {
  test.suite = suite.name;
  if (test.parts.empty())
    std::transform(test.gpus.begin(), test.gpus.end(), std::back_inserter(test.parts), gpu_part);
  if (test.parts.empty() && test.cpu_numa) test.parts.push_back(numa_part(*test.cpu_numa));
  return std::make_shared<const Test>(std::move(test));
}

class Planner {
 public:
  Planner(const Inventory& inventory, const Options& options)
      : inventory_{inventory}, options_{options}, filter_{options.filter} {
    std::unordered_map<std::string, std::size_t> first_of_shape;
    for (const Host& host : inventory.hosts) {
      like_host_.push_back(first_of_shape.try_emplace(shape_of(host), like_host_.size()).first->second);
    }
  }

  void add_host_tests(const Suite& suite) {
    std::map<std::size_t, std::vector<std::vector<SharedTest>>> rounds_by_shape;
    const std::size_t first_step = steps.size();
    for (std::size_t host = 0; host < inventory_.hosts.size(); ++host) {
      if (like_host_[host] == host) rounds_by_shape[host] = wanted_rounds(suite, inventory_.hosts[host]);
      const auto& rounds = rounds_by_shape.at(like_host_[host]);
      steps.resize(std::max(steps.size(), first_step + rounds.size()));
      for (std::size_t round = 0; round < rounds.size(); ++round) {
        for (const SharedTest& test : rounds[round]) steps[first_step + round].push_back({test, {host}});
      }
    }
  }

  void add_fleet_tests(const Suite& suite, std::vector<Step> planned) {
    std::map<SharedTest, SharedTest> completed;
    for (Step& step : planned) {
      for (Task& task : step) {
        const auto [found, is_new] = completed.try_emplace(task.test);
        if (is_new && filter_.matches(task.test->name)) found->second = complete(*task.test, suite);
        task.test = found->second;
      }
      std::erase_if(step, [](const Task& task) { return !task.test; });
      if (!step.empty()) steps.push_back(std::move(step));
    }
  }

  // A host without GPUs must not pass for lack of anything to fail.
  void add_missing_gpu_results(const Suite& suite) {
    Step step;
    for (std::size_t index = 0; index < inventory_.hosts.size(); ++index) {
      const Host& host = inventory_.hosts[index];
      if (!host.gpus.empty() || options_.host_only) continue;
      const std::string reason =
          fmt::format("no GPU was found ({}); if none is expected, pass --host-only",
                      host.no_gpu_reason.empty() ? "none on the PCI bus" : host.no_gpu_reason);
      step.push_back(
          {complete({.name = fmt::format("{}_on_gpus", suite.name), .skip = Skip{.reason = reason}}, suite),
           {index}});
    }
    if (!step.empty()) steps.push_back(std::move(step));
  }

  std::vector<Step> steps;

 private:
  std::vector<std::vector<SharedTest>> wanted_rounds(const Suite& suite, const Host& host) const {
    std::vector<std::vector<SharedTest>> rounds;
    for (Round& round : suite.plan_host(host, options_)) {
      std::vector<SharedTest> wanted;
      for (Test& test : round) {
        if (filter_.matches(test.name)) wanted.push_back(complete(std::move(test), suite));
      }
      if (!wanted.empty()) rounds.push_back(std::move(wanted));
    }
    return rounds;
  }

  const Inventory& inventory_;
  const Options& options_;
  NameFilter filter_;
  std::vector<std::size_t> like_host_;
};

// Most steps take the GPUs in turn, and would reach a hung one late. Health must stay behind the loads whose
// errors it counts.
void start_with_every_gpu(std::vector<Step>& steps) {
  const auto widest = std::ranges::max_element(steps, {}, [](const Step& step) {
    return std::ranges::count_if(
        step, [](const Task& task) { return task.test->gpus.size() == 1 && task.test->suite != "health"; });
  });
  if (widest != steps.end()) std::rotate(steps.begin(), widest, std::next(widest));
}

}  // namespace

std::vector<Suite> select_suites(std::span<const Suite> all, const Options& options) {
  std::vector<std::string> known;
  std::vector<Suite> selected;
  for (const Suite& suite : all) {
    known.emplace_back(suite.name);
    const bool named =
        std::find(options.suites.begin(), options.suites.end(), suite.name) != options.suites.end();
    if (options.suites.empty() ? suite.by_default : named) selected.push_back(suite);
  }
  for (const std::string& name : options.suites) {
    if (std::find(known.begin(), known.end(), name) == known.end()) {
      throw UsageError{fmt::format("there is no suite '{}'", printable(name)), "choose from " + join(known)};
    }
  }
  return selected;
}

std::vector<Step> plan_steps(std::span<const Suite> suites, const Inventory& inventory,
                             const Options& options) {
  require_chosen_gpus(inventory, options.gpus);
  Planner planner{inventory, options};
  // These come first, so that a fleet that is too large for a suite is refused at once.
  std::map<std::string_view, std::vector<Step>> between_hosts;
  for (const Suite& suite : suites) {
    if (suite.plan_fleet != nullptr) between_hosts[suite.name] = suite.plan_fleet(inventory, options);
  }
  for (const Suite& suite : suites) {
    if (suite.plan_host != nullptr) planner.add_host_tests(suite);
    planner.add_fleet_tests(suite, std::move(between_hosts[suite.name]));
  }
  if (options.in_service) start_with_every_gpu(planner.steps);
  const bool wants_gpus =
      std::any_of(suites.begin(), suites.end(), [](const Suite& suite) { return suite.uses_gpus; });
  const bool has_gpus = std::any_of(inventory.hosts.begin(), inventory.hosts.end(),
                                    [](const Host& host) { return !host.gpus.empty(); });
  // Where GPUs are wanted and there are none, an empty plan is the machine's doing and not the user's.
  if (planner.steps.empty() && (!wants_gpus || has_gpus || options.host_only)) {
    if (!options.filter.empty()) {
      throw UsageError{fmt::format("--filter '{}' matches no test", printable(options.filter)),
                       "see the names with `shakedown plan --json`"};
    }
    throw UsageError{"the chosen suites have nothing to measure here",
                     options.host_only
                         ? "drop --host-only, or choose a suite that runs on CPUs, such as memory"
                         : "rails and network need two hosts or more, and nvlink two of one NVLink domain; "
                           "see `shakedown list`"};
  }
  for (const Suite& suite : suites) {
    if (suite.uses_gpus) planner.add_missing_gpu_results(suite);
  }
  if (!wants_gpus) planner.add_missing_gpu_results({.name = "inventory"});
  return std::move(planner.steps);
}

}  // namespace shakedown::plan
