#include "report/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "model/names.hpp"
#include "report/exports_common.hpp"
#include "report/text_checks.hpp"
#include "report/text_layout.hpp"
#include "report/text_tables.hpp"

namespace shakedown::report {
namespace {

constexpr std::size_t most_listed = 12;

std::string describe_fleet(const Inventory& inventory) {
  std::vector<std::string> items{count_of(inventory.hosts.size(), "host")};
  if (!inventory.ranks.empty()) items.push_back(count_of(inventory.ranks.size(), "rank"));
  for (const auto& [model, count] : gpus_by_model(inventory))
    items.push_back(fmt::format("{} x {}", count, printable(model)));
  return join(items);
}

void write_host_layout(std::ostream& out, const Inventory& inventory, const Host& host) {
  out << printable(host.name) << '\n';
  for (const Rank& rank : inventory.ranks) {
    if (&inventory.hosts[rank.host] != &host) continue;
    out << fmt::format("  rank {}: NUMA node {}, CPUs {}, memory on node {}\n", rank.rank,
                       rank.binding.cpu_numa, format_ranges(rank.cpus), rank.binding.memory_numa);
  }
  for (const Gpu& gpu : host.gpus) {
    std::string nics;
    for (const int nic : gpu.all_nics()) nics += ", " + nic_part(nic);
    out << fmt::format("  gpu{}: {}, {}, NUMA node {}, rank {}{}\n", gpu.index, printable(gpu.model),
                       printable(gpu.pci), gpu.numa ? std::to_string(*gpu.numa) : "unknown", gpu.rank, nics);
  }
  out << '\n';
}

void write_unmeasured(std::ostream& out, const Run& run) {
  struct Group {
    std::size_t count = 0;
    std::vector<std::string> examples;
  };
  std::map<std::pair<Status, std::string>, Group> groups;
  for (std::size_t index = 0; index < run.tasks.size(); ++index) {
    const Result& result = run.results[index];
    if (result.status != Status::not_run && result.status != Status::not_applicable) continue;
    Group& group = groups[{result.status, result.reason}];
    const Task& task = run.tasks[index];
    if (++group.count <= 2)
      group.examples.push_back(run.inventory.hosts[task.hosts.front()].name + " " + task.test->name);
  }
  if (groups.empty()) return;
  out << "Not measured\n";
  std::size_t listed = 0;
  for (const auto& [key, group] : groups) {
    if (++listed > most_listed) break;
    out << fmt::format(
        "  {} {} ({}{}): {}\n", group.count, key.first == Status::not_run ? "not run" : "not applicable",
        printable(join(group.examples)), group.count > 2 ? ", ..." : "", printable(key.second));
  }
  if (listed > most_listed)
    out << fmt::format("  and {} more reasons; see --format json\n", groups.size() - most_listed);
  out << '\n';
}

bool concerns(const Finding& finding, std::size_t host) {
  if (finding.host) return finding.host == host || finding.peer == host;
  return finding.hosts.empty() || std::ranges::count(finding.hosts, host) > 0;
}

void write_findings(std::ostream& out, const std::vector<Finding>& findings, const Inventory& inventory,
                    std::optional<std::size_t> only_host) {
  constexpr std::size_t most_warnings = 40;
  std::size_t warnings = 0;
  for (const Finding& finding : findings) {
    if (only_host && !concerns(finding, *only_host)) continue;
    if (finding.severity == Severity::warn && ++warnings > most_warnings) continue;
    out << fmt::format("{} {} [{}]: {}\n", finding.severity == Severity::fail ? "FAIL" : "WARN",
                       place_of(finding, inventory), name_of(finding.kind), printable(finding.message));
    if (!finding.hosts.empty()) out << "     " << printable(reach_of(inventory, finding)) << '\n';
    out << "     next: " << printable(finding.fix) << '\n';
  }
  if (warnings > most_warnings)
    out << fmt::format("and {} more warnings; see --format json\n", warnings - most_warnings);
  if (!findings.empty()) out << '\n';
}

void write_verdict(std::ostream& out, const Run& run, const Judgement& judgement) {
  std::map<Verdict, std::vector<std::string>> hosts;
  for (std::size_t host = 0; host < judgement.hosts.size(); ++host)
    hosts[judgement.hosts[host]].push_back(printable(run.inventory.hosts[host].name));
  constexpr std::array words{"PASS", "FAIL", "INCOMPLETE"};
  out << fmt::format("Verdict: {}{}. Hosts that pass: {} of {}",
                     words.at(static_cast<std::size_t>(judgement.verdict)),
                     run.info.source == Source::simulated ? " (simulated)" : "", hosts[Verdict::pass].size(),
                     judgement.hosts.size());
  if (!hosts[Verdict::fail].empty()) out << "; failed: " << join_some(hosts[Verdict::fail], most_listed);
  if (!hosts[Verdict::incomplete].empty())
    out << "; not fully measured: " << join_some(hosts[Verdict::incomplete], most_listed);
  const auto paths = std::count_if(
      judgement.findings.begin(), judgement.findings.end(),
      [](const Finding& finding) { return finding.severity == Severity::fail && finding.peer; });
  if (paths > 0) out << "; bad paths between hosts: " << paths;
  std::vector<std::string> components;
  for (const Finding& finding : judgement.findings) {
    if (finding.severity != Severity::fail || !finding.component) continue;
    std::string place = place_of(finding, run.inventory);
    if (std::ranges::count(components, place) == 0) components.push_back(std::move(place));
  }
  if (!components.empty()) out << "; failed between hosts: " << join_some(components);
  if (!run.took) out << "; the run did not reach its end";
  if (!judgement.scope.empty()) out << ". Scope: " << printable(judgement.scope);
  out << ".\n";
}

void write(std::ostream& out, const Run& run, const Judgement& judgement,
           std::optional<std::size_t> only_host) {
  const Inventory& inventory = run.inventory;
  out << fmt::format("Shakedown, {} {}: {}{}\n", name_of(run.info.source), printable(run.info.started),
                     describe_fleet(inventory),
                     run.took && run.info.source != Source::imported ? ", " + format_time(*run.took) : "");
  if (!run.resumptions.empty())
    out << fmt::format("It took {} launches; the last began {}.\n", run.resumptions.size() + 1,
                       printable(run.resumptions.back().started));
  if (run.info.source == Source::simulated) out << "SIMULATED: no figure below comes from hardware.\n";
  for (const Origin& origin : run.info.joined)
    out << printable(fmt::format("Joins {}: {}", origin.name, summary_of(origin))) << '\n';
  if (const std::string again = second_judgement_of(run); !again.empty()) out << printable(again) << ".\n";
  out << '\n';
  if (only_host || inventory.hosts.size() == 1) {
    write_host_layout(out, inventory, inventory.hosts[only_host.value_or(0)]);
  } else if (!inventory.hosts.empty() && !run.tasks.empty()) {
    out << "Tables show the median over hosts, with * where a host has no figure. `report --host NAME` shows "
           "one host.\n\n";
  }
  write_tables(out, run, only_host);
  write_unmeasured(out, run);
  if (only_host && inventory.hosts.size() > 1 && !judgement.checks.empty())
    out << "The checks below cover all hosts.\n";
  write_checks(out, judgement.checks);
  write_not_checked(out, "Not checked", judgement.not_checked);
  write_findings(out, judgement.findings, inventory, only_host);
  write_verdict(out, run, judgement);
}

void write_steps(std::ostream& out, const Plan& plan) {
  const auto write_row = [&](std::string_view name, std::size_t steps, std::size_t tasks, Seconds time,
                             std::string_view remark) {
    out << fmt::format("  {:<11}{:>6} steps {:>9} tasks {:>12}   {}\n", name, steps, tasks, format_time(time),
                       remark);
  };
  out << "Steps, with a rough estimate of their time on healthy hosts\n";
  std::size_t all_tasks = 0;
  for (std::size_t first = 0, end = 0; first < plan.steps.size(); first = end) {
    const Test& test = *plan.steps[first].front().test;
    std::size_t tasks = 0;
    Seconds time{0};
    for (; end < plan.steps.size() && plan.steps[end].front().test->suite == test.suite; ++end) {
      tasks += plan.steps[end].size();
      time += plan.step_estimates[end];
    }
    write_row(test.suite, end - first, tasks, time, "from " + test.name);
    all_tasks += tasks;
  }
  write_row("all", plan.steps.size(), all_tasks, plan.estimate, "--json lists them");
}

}  // namespace

std::string place_of(const Finding& finding, const Inventory& inventory) {
  if (finding.component) return printable(title_of(*finding.component));
  if (!finding.host) return "run";
  std::string place = inventory.hosts[*finding.host].name;
  if (!finding.part.empty()) place += " " + finding.part;
  if (finding.peer) place += " <-> " + inventory.hosts[*finding.peer].name;
  return printable(place);
}

void write_text(std::ostream& out, const Run& run, const Judgement& judgement) {
  write(out, run, judgement, std::nullopt);
}

void write_host_text(std::ostream& out, const Run& run, const Judgement& judgement, const std::string& host) {
  std::vector<std::string> names;
  for (const Host& known : run.inventory.hosts) {
    if (known.name == host) return write(out, run, judgement, names.size());
    names.push_back(printable(known.name));
  }
  throw UsageError{fmt::format("the run has no host '{}'", printable(host)),
                   "choose from " + join_some(names)};
}

void write_plan_text(std::ostream& out, const Plan& plan) {
  out << fmt::format("Plan for {}, from {}\n", describe_fleet(plan.inventory), plan.hosts_from);
  if (!plan.assumed.empty()) write_wrapped(out, "Assumed, where the order is silent", plan.assumed);
  out << '\n';
  write_host_layout(out, plan.inventory, plan.inventory.hosts.front());
  if (plan.checked_hosts < plan.inventory.hosts.size())
    out << fmt::format("The plan is too large to preview, so these are the checks of {} hosts.\n",
                       plan.checked_hosts);
  write_planned_checks(out, plan.checks);
  write_not_checked(out, "Will not be checked", plan.not_checked);
  write_findings(out, plan.notes, plan.inventory, 0);
  write_steps(out, plan);
}

}  // namespace shakedown::report
