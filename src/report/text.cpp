#include "report/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <sstream>

#include "model/names.hpp"
#include "report/exports_common.hpp"
#include "report/text_checks.hpp"
#include "report/text_findings.hpp"
#include "report/text_layout.hpp"
#include "report/text_tables.hpp"

namespace shakedown::report {
namespace {

constexpr std::size_t most_listed = 12;
constexpr std::size_t screen_lines = 60;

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

void write_unmeasured(std::ostream& out, const Run& run, std::optional<std::size_t> only_host,
                      std::size_t most_reasons) {
  struct Group {
    std::size_t count = 0;
    std::vector<std::string> examples;
  };
  std::map<std::pair<Status, std::string>, Group> groups;
  for (std::size_t index = 0; index < run.tasks.size(); ++index) {
    const Result& result = run.results[index];
    if (result.status != Status::not_run && result.status != Status::not_applicable) continue;
    const Task& task = run.tasks[index];
    if (only_host && std::ranges::count(task.hosts, *only_host) == 0) continue;
    Group& group = groups[{result.status, result.reason}];
    if (++group.count <= 2)
      group.examples.push_back(run.inventory.hosts[only_host.value_or(task.hosts.front())].name + " " +
                               task.test->name);
  }
  if (groups.empty()) return;
  out << "Not measured\n";
  std::size_t listed = 0;
  for (const auto& [key, group] : groups) {
    if (++listed > most_reasons) break;
    out << fmt::format(
        "  {} {} ({}{}): {}\n", group.count, key.first == Status::not_run ? "not run" : "not applicable",
        printable(join(group.examples)), group.count > 2 ? ", ..." : "", printable(key.second));
  }
  if (listed > most_reasons)
    out << fmt::format("  and {} more reasons; see --format json\n", groups.size() - most_reasons);
  out << '\n';
}

bool concerns(const Finding& finding, std::size_t host) {
  if (finding.host) return finding.host == host || finding.peer == host;
  return finding.hosts.empty() || std::ranges::count(finding.hosts, host) > 0;
}

Findings findings_on(const std::vector<Finding>& findings, std::size_t host) {
  Findings own;
  for (const Finding& finding : findings) {
    if (concerns(finding, host)) own.push_back(&finding);
  }
  return own;
}

Findings of_severity(const std::vector<Finding>& findings, Severity severity) {
  Findings chosen;
  for (const Finding& finding : findings) {
    if (finding.severity == severity) chosen.push_back(&finding);
  }
  return chosen;
}

std::string verdict_of(const Run& run, Verdict verdict) {
  constexpr std::array words{"PASS", "FAIL", "INCOMPLETE"};
  return fmt::format("Verdict: {}{}", words.at(static_cast<std::size_t>(verdict)),
                     run.info.source == Source::simulated ? " (simulated)" : "");
}

// What fails that is no host's own, and what the verdict is limited to.
void finish_verdict(std::ostream& out, const Run& run, const Judgement& judgement, const Findings& findings) {
  std::size_t paths = 0;
  std::vector<std::string> components;
  for (const Finding* finding : findings) {
    if (finding->severity != Severity::fail) continue;
    if (finding->peer) ++paths;
    if (!finding->component) continue;
    std::string place = place_of(*finding, run.inventory);
    if (std::ranges::count(components, place) == 0) components.push_back(std::move(place));
  }
  if (paths > 0) out << "; bad paths between hosts: " << paths;
  if (!components.empty()) out << "; failed between hosts: " << join_some(components);
  if (!run.took) out << "; the run did not reach its end";
  if (!judgement.scope.empty()) out << ". Scope: " << printable(judgement.scope);
  out << ".\n";
}

void write_verdict(std::ostream& out, const Run& run, const Judgement& judgement) {
  std::map<Verdict, std::vector<std::string>> hosts;
  for (std::size_t host = 0; host < judgement.hosts.size(); ++host)
    hosts[judgement.hosts[host]].push_back(printable(run.inventory.hosts[host].name));
  out << fmt::format("{}. Hosts that pass: {} of {}", verdict_of(run, judgement.verdict),
                     hosts[Verdict::pass].size(), judgement.hosts.size());
  if (!hosts[Verdict::fail].empty()) out << "; failed: " << join_some(hosts[Verdict::fail], most_listed);
  if (!hosts[Verdict::incomplete].empty())
    out << "; not fully measured: " << join_some(hosts[Verdict::incomplete], most_listed);
  if (judgement.verdict == Verdict::incomplete && run.took && !judgement.hosts.empty() &&
      hosts[Verdict::incomplete].empty())
    out << "; some tests between them were not measured";
  finish_verdict(out, run, judgement, of_severity(judgement.findings, Severity::fail));
}

void write_host_verdict(std::ostream& out, const Run& run, const Judgement& judgement, std::size_t host) {
  constexpr std::array words{"passes", "fails", "is incomplete"};
  out << fmt::format("{} for {}. The run of {} hosts {}", verdict_of(run, judgement.hosts[host]),
                     printable(run.inventory.hosts[host].name), judgement.hosts.size(),
                     words.at(static_cast<std::size_t>(judgement.verdict)));
  finish_verdict(out, run, judgement, findings_on(judgement.findings, host));
}

void write_heading(std::ostream& out, const Run& run) {
  out << fmt::format("Shakedown, {} {}: {}{}\n", name_of(run.info.source), printable(run.info.started),
                     describe_fleet(run.inventory),
                     run.took && run.info.source != Source::imported ? ", " + format_time(*run.took) : "");
  if (!run.resumptions.empty())
    out << fmt::format("It took {} launches; the last began {}.\n", run.resumptions.size() + 1,
                       printable(run.resumptions.back().started));
  if (run.info.source == Source::simulated) out << "SIMULATED: no figure below comes from hardware.\n";
  for (const Origin& origin : run.info.joined)
    out << printable(fmt::format("Joins {}: {}", origin.name, summary_of(origin))) << '\n';
  if (const std::string again = second_judgement_of(run); !again.empty()) out << printable(again) << ".\n";
}

void write_host(std::ostream& out, const Run& run, const Judgement& judgement, std::size_t host) {
  const std::size_t hosts = run.inventory.hosts.size();
  write_heading(out, run);
  out << '\n';
  write_host_layout(out, run.inventory, run.inventory.hosts[host]);
  write_tables(out, run, host);
  write_unmeasured(out, run, host, most_listed);
  if (hosts > 1 && !judgement.checks.empty())
    out << fmt::format(
        "The checks cover all {} hosts, so a row may name another. The findings are this host's.\n", hosts);
  write_checks(out, judgement.checks);
  write_not_checked(out, judgement.not_checked);
  const Findings findings = findings_on(judgement.findings, host);
  write_findings(out, run, findings);
  if (!findings.empty()) out << '\n';
  if (hosts == 1) return write_verdict(out, run, judgement);
  write_host_verdict(out, run, judgement, host);
}

void write_fleet(std::ostream& out, const Run& run, const Judgement& judgement) {
  std::ostringstream text;
  write_heading(text, run);
  if (!run.tasks.empty())
    text << "`shakedown report DIR --host NAME` shows a host's tables, and `--format checks-csv` every "
            "check.\n";
  text << '\n';
  const bool passes = judgement.verdict == Verdict::pass;
  write_unmeasured(text, run, std::nullopt, passes ? 2 : 6);
  write_brief_checks(text, judgement.checks);
  write_brief_not_checked(text, judgement.not_checked);
  // Failures may run over the screen, and so may warnings where they could be why the run does not pass.
  constexpr std::size_t room_for_failures = 48;
  const std::size_t least_for_warnings = passes ? 0 : 20;
  write_findings_within(text, run, of_severity(judgement.findings, Severity::fail), room_for_failures);
  // Two lines are for the verdict, and two for the directory that `run` names first.
  const std::size_t used = std::min(lines_in(text.str()) + 4, screen_lines);
  write_findings_within(text, run, of_severity(judgement.findings, Severity::warn),
                        std::max(screen_lines - used, least_for_warnings));
  out << text.str() << (judgement.findings.empty() ? "" : "\n");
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
  if (run.inventory.hosts.size() == 1) return write_host(out, run, judgement, 0);
  write_fleet(out, run, judgement);
}

void write_host_text(std::ostream& out, const Run& run, const Judgement& judgement, const std::string& host) {
  std::vector<std::string> names;
  for (const Host& known : run.inventory.hosts) {
    if (known.name == host) return write_host(out, run, judgement, names.size());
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
  write_planned_omissions(out, plan.not_checked);
  const Findings notes = findings_on(plan.notes, 0);
  write_findings(out, Run{.inventory = plan.inventory}, notes);
  if (!notes.empty()) out << '\n';
  write_steps(out, plan);
}

}  // namespace shakedown::report
