#include <fmt/core.h>

#include <algorithm>
#include <iostream>

#include "cli/commands.hpp"
#include "cli/expectation_files.hpp"
#include "cli/inputs.hpp"
#include "judge/expectations.hpp"
#include "judge/judge.hpp"
#include "plan/estimate.hpp"
#include "plan/ordered_host.hpp"
#include "plan/placement.hpp"
#include "plan/planner.hpp"
#include "report/json.hpp"
#include "report/text.hpp"
#include "run/timing.hpp"
#include "run/worker_process.hpp"
#include "suites/list.hpp"
#include "topology/discover.hpp"
#include "topology/topology_file.hpp"

namespace shakedown::cli {
namespace {

plan::HostOrder host_order_of(const judge::Expectations& order) {
  return {.gpus = order.gpus_per_host,
          .gpu_model = order.gpu_model,
          .gpu_memory_gib = order.gpu_memory_gib,
          .pcie_generation = order.pcie_generation,
          .pcie_width = order.pcie_width,
          .nvlinks = order.nvlinks,
          .nics = order.nics_per_host,
          .nic_gbit_per_s = order.nic_gbit_per_s,
          .memory_gib = order.host_memory_gib,
          .cores = order.cores_per_host};
}

int host_count_of(const judge::Expectations& order) {
  const int count = order.hosts.value_or(std::max(1, static_cast<int>(order.host_names.size())));
  if (count > most_planned_hosts) {
    throw UsageError{fmt::format("the order has {} hosts, and a plan at most {}", count, most_planned_hosts),
                     "plan for a part of them with --hosts"};
  }
  return count;
}

// A plan that has only its hosts. The order stands in for a machine without GPUs, such as a login node.
report::Plan find_hosts(const Options& options, const judge::Expectations& order,
                        const PlanRequest& request) {
  const bool is_live = request.topology.empty();
  report::Plan plan{.hosts_from = is_live ? "this machine" : "the topology file"};
  Host machine = is_live ? topology::discover_this_host() : topology::read_topology_file(request.topology);
  if (options.host_only) machine.unseen_gpus.clear();
  const bool wants_own_gpus = is_live && !options.host_only;
  Probe probe = wants_own_gpus ? run::probe_gpus(run::Limits{options.deadline}.start_up()) : Probe{};
  int hosts = request.hosts.value_or(1);
  const bool follows_order = wants_own_gpus && probe.gpus.empty() && machine.unseen_gpus.empty();
  if (follows_order) {
    if (!request.hosts) hosts = host_count_of(order);
    if (const plan::HostOrder each = host_order_of(order); each.has_gpus()) {
      plan::OrderedHost ordered = plan::imagine_host(each);
      machine = std::move(ordered.machine);
      probe = std::move(ordered.probe);
      plan.hosts_from = "the order";
      plan.assumed = std::move(ordered.assumed);
    }
  }
  plan.inventory =
      plan::place(plan::imagine_reports(machine, probe, hosts, request.ranks_per_host), options, plan.notes);
  const std::size_t named =
      follows_order ? std::min(order.host_names.size(), plan.inventory.hosts.size()) : 0;
  for (std::size_t host = 0; host < named; ++host) plan.inventory.hosts[host].name = order.host_names[host];
  return plan;
}

void add_checks(report::Plan& plan, const RunInfo& info) {
  Run planned{.info = info, .inventory = plan.inventory};
  std::size_t tasks = 0;
  for (const Step& step : plan.steps) tasks += step.size();
  planned.tasks.reserve(tasks);
  for (std::size_t step = 0; step < plan.steps.size(); ++step) {
    for (const Task& task : plan.steps[step]) planned.tasks.emplace_back(task).step = step;
  }
  Judgement preview = judge::preview(std::move(planned));
  plan.checks = std::move(preview.checks);
  plan.not_checked = std::move(preview.not_checked);
}

}  // namespace

int plan_command(RunInfo info, const std::string& expect, const PlanRequest& request) {
  const Options& options = info.options;
  const std::vector<Suite> selected = plan::select_suites(suites::all(), options);
  info.expectations = load_expectations(expect);
  std::vector<Finding> input_notes;
  read_inputs(selected, options, input_notes);

  report::Plan plan = find_hosts(options, judge::parse_expectations(info.expectations, expect), request);
  plan.notes.insert(plan.notes.begin(), input_notes.begin(), input_notes.end());
  plan.steps = plan::plan_steps(selected, plan.inventory, options);
  add_checks(plan, info);
  plan::Estimate estimate = plan::estimate_time(plan.steps, options.profile);
  plan.step_estimates = std::move(estimate.steps);
  plan.estimate = estimate.total;
  (request.json ? report::write_plan_json : report::write_plan_text)(std::cout, plan);
  return 0;
}

}  // namespace shakedown::cli
