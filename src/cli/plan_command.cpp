#include <fmt/core.h>

#include <algorithm>
#include <iostream>

#include "cli/commands.hpp"
#include "cli/expectation_files.hpp"
#include "cli/fabric_input.hpp"
#include "cli/inputs.hpp"
#include "import/fabric_file.hpp"
#include "judge/expectations.hpp"
#include "judge/judge.hpp"
#include "plan/estimate.hpp"
#include "plan/ordered_host.hpp"
#include "plan/placement.hpp"
#include "plan/planner.hpp"
#include "report/json.hpp"
#include "report/text.hpp"
#include "run/gpu_probe.hpp"
#include "run/timing.hpp"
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
  Probe probe = wants_own_gpus
                    ? run::GpuProbe{}.answer(run::Limits{options.deadline}.start_up(), machine.unseen_gpus)
                    : Probe{};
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

// Unless the order names the hosts, they are the fabric's first.
report::Plan find_hosts_in_fabric(const Options& options, const judge::Expectations& order,
                                  PlanRequest request) {
  Fabric fabric = read_fabric_file(options.fabric);
  const std::vector<std::string> names =
      order.host_names.empty() ? logs::usual_hosts_in(fabric) : order.host_names;
  if (!request.hosts && !names.empty())
    request.hosts =
        order.hosts ? host_count_of(order) : std::min(static_cast<int>(names.size()), most_planned_hosts);
  report::Plan plan = find_hosts(options, order, request);
  std::vector<Host>& hosts = plan.inventory.hosts;
  for (std::size_t host = 0; host < hosts.size() && !names.empty(); ++host)
    hosts[host].name =
        host < names.size() ? names[host] : fmt::format("extra-host{}", host + 1 - names.size());
  logs::join_to_plan(fabric, hosts);
  plan.inventory.fabric = std::make_shared<const Fabric>(std::move(fabric));
  return plan;
}

std::size_t count_tasks(const std::vector<Step>& steps) {
  std::size_t tasks = 0;
  for (const Step& step : steps) tasks += step.size();
  return tasks;
}

Judgement preview(RunInfo info, const Inventory& inventory, const std::vector<Step>& steps) {
  Run planned{.info = std::move(info), .inventory = inventory};
  planned.tasks.reserve(count_tasks(steps));
  for (std::size_t step = 0; step < steps.size(); ++step) {
    for (const Task& task : steps[step]) planned.tasks.emplace_back(task).step = step;
  }
  return judge::preview(std::move(planned));
}

// A preview takes five times the memory of its plan. The hosts are all alike, so a few stand for a vast
// fleet.
void add_checks(report::Plan& plan, const RunInfo& info, const std::vector<Suite>& suites) {
  constexpr std::size_t most_previewed_tasks = 2'000'000;
  constexpr std::size_t sample_size = 64;
  Judgement judgement;
  plan.checked_hosts = plan.inventory.hosts.size();
  if (plan.checked_hosts <= sample_size || count_tasks(plan.steps) <= most_previewed_tasks) {
    judgement = preview(info, plan.inventory, plan.steps);
  } else {
    plan.checked_hosts = sample_size;
    Inventory sample;
    std::copy_n(plan.inventory.hosts.begin(), sample_size, std::back_inserter(sample.hosts));
    std::ranges::copy_if(plan.inventory.ranks, std::back_inserter(sample.ranks),
                         [](const Rank& rank) { return rank.host < sample_size; });
    if (plan.inventory.fabric) {
      Fabric fabric = *plan.inventory.fabric;
      logs::join_to_plan(fabric, sample.hosts);
      sample.fabric = std::make_shared<const Fabric>(std::move(fabric));
    }
    judgement = preview(info, sample, plan::plan_steps(suites, sample, info.options));
  }
  plan.checks = std::move(judgement.checks);
  plan.not_checked = std::move(judgement.not_checked);
  plan.notes.insert(plan.notes.end(), judgement.findings.begin(), judgement.findings.end());
}

}  // namespace

int plan_command(RunInfo info, const std::string& expect, const PlanRequest& request) {
  const Options& options = info.options;
  const std::vector<Suite> selected = plan::select_suites(suites::all(), options);
  info.expectations = load_expectations(expect);
  std::vector<Finding> input_notes;
  read_inputs(selected, options, input_notes);

  const judge::Expectations order = judge::parse_expectations(info.expectations, expect);
  report::Plan plan = options.fabric.empty() ? find_hosts(options, order, request)
                                             : find_hosts_in_fabric(options, order, request);
  plan.notes.insert(plan.notes.begin(), input_notes.begin(), input_notes.end());
  plan.steps = plan::plan_steps(selected, plan.inventory, options);
  add_checks(plan, info, selected);
  plan::Estimate estimate = plan::estimate_time(plan.steps, plan.inventory);
  plan.step_estimates = std::move(estimate.steps);
  plan.estimate = estimate.total;
  (request.json ? report::write_plan_json : report::write_plan_text)(std::cout, plan);
  return 0;
}

}  // namespace shakedown::cli
