#include "judge/judge.hpp"

#include <fmt/core.h>

#include <tuple>

#include "judge/cabling.hpp"
#include "judge/checks.hpp"
#include "judge/faults.hpp"
#include "judge/ledger.hpp"
#include "judge/nvlink_blame.hpp"
#include "judge/omissions.hpp"
#include "judge/platforms.hpp"
#include "judge/retests.hpp"
#include "judge/software_faults.hpp"
#include "judge/uplinks.hpp"
#include "model/origins.hpp"
#include "model/unstarted_hosts.hpp"

namespace shakedown::judge {
namespace {

// The checks, and the blame for what they found.
struct Examination {
  explicit Examination(const Run& run) : evidence{run}, standards{evidence}, uplinks{run, standards} {
    trace_faults(run, cases);
    check_gpus(evidence, cases);
    check_nics(evidence, cases);
    check_fleet(evidence, cases);
    cases.insert(cases.end(), uplinks.cases().begin(), uplinks.cases().end());
    software = find_software_faults(run, standards, cases);
    diagnoses = diagnose(run, standards, cases, software.tasks);
  }

  Evidence evidence;
  Standards standards;
  Uplinks uplinks;
  Cases cases;
  SoftwareFaults software;
  std::vector<Diagnosis> diagnoses;
};

// The same trouble on every GPU of a host, or every GPU's NIC, has one cause, and it is the host's.
void merge_host_wide_cases(const Inventory& inventory, Cases& cases) {
  std::map<std::tuple<std::size_t, Severity, Kind, ComponentKind, std::string>, std::vector<std::size_t>>
      alike;
  for (std::size_t index = 0; index < cases.size(); ++index) {
    const Finding& finding = cases[index].finding;
    const ComponentKind part = component_of({finding.host.value_or(0), finding.part}).kind;
    if (finding.host && (part == ComponentKind::gpu || part == ComponentKind::nic))
      alike[{*finding.host, finding.severity, finding.kind, part, finding.fix}].push_back(index);
  }
  std::set<std::size_t> merged;
  for (const auto& [key, members] : alike) {
    const std::size_t gpus = inventory.hosts[std::get<0>(key)].gpus.size();
    if (gpus < 3 || members.size() != gpus) continue;
    Finding& kept = cases[members.front()].finding;
    kept.message = fmt::format("on all {} {}s, as on {}: {}", gpus,
                               std::get<ComponentKind>(key) == ComponentKind::gpu ? "GPU" : "NIC", kept.part,
                               kept.message);
    kept.part.clear();
    for (std::size_t at = 1; at < members.size(); ++at) {
      const std::vector<std::size_t>& results = cases[members[at]].finding.results;
      if (!results.empty()) kept.results.push_back(results.front());
      merged.insert(members[at]);
    }
  }
  Cases kept;
  for (std::size_t index = 0; index < cases.size(); ++index) {
    if (!merged.contains(index)) kept.push_back(std::move(cases[index]));
  }
  cases = std::move(kept);
}

void name_origins(const Run& run, Cases& cases) {
  for (Case& found : cases) {
    Finding& finding = found.finding;
    const Origin* origin = finding.results.empty() ? nullptr : origin_of(run, finding.results.front());
    if (origin != nullptr) finding.message += fmt::format(" (from {})", origin->name);
  }
}

void give_verdicts(Coverage coverage, Cases cases, Judgement& judgement) {
  for (Case& found : cases) {
    for (const std::size_t host : found.in_doubt) coverage.by_host[host] = false;
    judgement.findings.push_back(std::move(found.finding));
  }
  for (const bool covered : coverage.by_host) {
    judgement.hosts.push_back(covered ? Verdict::pass : Verdict::incomplete);
    coverage.is_whole = coverage.is_whole && covered;
  }
  judgement.verdict = coverage.is_whole ? Verdict::pass : Verdict::incomplete;
  for (const Finding& finding : judgement.findings) {
    if (finding.severity != Severity::fail) continue;
    judgement.verdict = Verdict::fail;
    if (finding.host && !finding.peer) judgement.hosts[*finding.host] = Verdict::fail;
  }
  std::ranges::stable_sort(judgement.findings, [](const Finding& left, const Finding& right) {
    return std::tuple{right.severity, left.host} < std::tuple{left.severity, right.host};
  });
}

}  // namespace

Judgement judge(const Run& run) {
  Examination examination{run};
  auto& [evidence, standards, uplinks, cases, software, diagnoses] = examination;
  Severities severities = conclude(run, standards, diagnoses, cases);
  blame_trays_and_switches(evidence, cases);
  name_origins(run, cases);
  std::erase_if(cases, [&](const Case& found) {
    return found.finding.host && was_never_started(run, *found.finding.host);
  });
  if (!software.tasks.empty()) cases.push_back(case_for(run, standards, software));
  for (const std::size_t task : software.tasks) severities[task] = cases.back().finding.severity;
  for (const Finding& note : run.notes) cases.push_back({note});
  Coverage coverage = find_coverage(run, standards, cases, software.on_working_nics);

  Judgement judgement{.scope = scope_of(run)};
  record_speed_checks(run, standards, severities, judgement);
  uplinks.record_checks(judgement);
  list_unused_platform(evidence, judgement.not_checked);
  list_unused_floors(evidence, standards, cases, judgement.not_checked);
  list_unchecked_speeds(run, standards, judgement.not_checked);
  uplinks.list_unchecked(judgement.not_checked);
  record_exact_checks(evidence, cases, judgement.checks, judgement.not_checked);

  merge_host_wide_cases(run.inventory, cases);
  give_verdicts(std::move(coverage), std::move(cases), judgement);
  return judgement;
}

// Every test is imagined to give the same value. That shows which limits apply, though not those that
// results will set.
Judgement preview(Run planned) {
  planned.info.started.clear();
  planned.took.reset();
  planned.results.clear();
  planned.results.reserve(planned.tasks.size());
  for (const Task& task : planned.tasks) {
    const std::optional<Skip>& skip = task.test->skip;
    planned.results.push_back({.status = skip ? skip->status : Status::measured, .value = 1});
  }
  const Evidence evidence{planned};
  const Standards standards{evidence};
  Judgement judgement{.scope = scope_of(planned)};
  record_speed_checks(planned, standards, {}, judgement);
  const Uplinks uplinks{planned, standards};
  uplinks.record_checks(judgement);
  for (Check& check : judgement.checks) {
    if (check.against == Against::peers || check.against == Against::derived) check.limit.reset();
    check.worst.reset();
    check.margin.reset();
    check.where.clear();
  }
  Cases mistakes;
  list_unused_platform(evidence, judgement.not_checked);
  list_unused_floors(evidence, standards, mistakes, judgement.not_checked);
  check_hosts_are_in_fabric(planned, mistakes);
  for (Case& mistake : mistakes) judgement.findings.push_back(std::move(mistake.finding));
  list_unchecked_speeds(planned, standards, judgement.not_checked);
  uplinks.list_unchecked(judgement.not_checked);
  record_exact_checks(evidence, {}, judgement.checks, judgement.not_checked);
  return judgement;
}

std::vector<Step> plan_retests(const Run& run) {
  const Examination examination{run};
  const auto& [evidence, standards, uplinks, cases, software, diagnoses] = examination;
  return plan_retests(run, standards, diagnoses, cases,
                      find_coverage(run, standards, cases, software.on_working_nics).gaps,
                      uplinks.to_repeat());
}

}  // namespace shakedown::judge
