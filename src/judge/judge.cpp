#include "judge/judge.hpp"

#include <fmt/core.h>

#include <tuple>

#include "core/text.hpp"
#include "judge/checks.hpp"
#include "judge/retests.hpp"

namespace shakedown::judge {
namespace {

struct Examination {
  explicit Examination(const Run& run) : evidence{run}, standards{evidence} {
    check_faults(run, cases);
    check_gpus(evidence, cases);
    check_nics(evidence, cases);
    check_fleet(evidence, cases);
    diagnoses = diagnose(run, standards, cases);
  }

  Evidence evidence;
  Standards standards;
  Cases cases;
  std::vector<Diagnosis> diagnoses;
};

// The same trouble on every GPU of a host, or every GPU's NIC, has one cause, and it is the host's.
void merge_host_wide_cases(const Inventory& inventory, Cases& cases) {
  std::map<std::tuple<std::size_t, Severity, Kind, std::string, std::string>, std::vector<std::size_t>> alike;
  for (std::size_t index = 0; index < cases.size(); ++index) {
    const Finding& finding = cases[index].finding;
    const bool is_on_a_device = finding.part.starts_with("gpu") || finding.part.starts_with("nic");
    if (is_on_a_device)
      alike[{*finding.host, finding.severity, finding.kind, finding.part.substr(0, 3), finding.fix}]
          .push_back(index);
  }
  std::set<std::size_t> merged;
  for (const auto& [key, members] : alike) {
    const std::size_t gpus = inventory.hosts[std::get<0>(key)].gpus.size();
    if (gpus < 3 || members.size() != gpus) continue;
    Finding& kept = cases[members.front()].finding;
    kept.message = fmt::format("on all {} {}s, as on {}: {}", gpus,
                               kept.part.starts_with("gpu") ? "GPU" : "NIC", kept.part, kept.message);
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

struct Coverage {
  std::vector<bool> by_host;
  bool whole = true;
};

// A pass needs checked work, and all of it. A host loses nothing by a test that its partner spoilt, if it has
// done the same test with another.
Coverage find_coverage(const Run& run) {
  const std::size_t hosts = run.inventory.hosts.size();
  Coverage coverage{std::vector(hosts, false), run.took.has_value() && hosts > 0};
  std::set<std::pair<std::size_t, std::string_view>> done_together;
  for (std::size_t index = 0; index < run.tasks.size(); ++index) {
    if (run.results[index].status != Status::measured) continue;
    for (const std::size_t host : run.tasks[index].hosts) {
      coverage.by_host[host] = run.took.has_value();
      if (run.tasks[index].hosts.size() > 1) done_together.emplace(host, run.tasks[index].test->name);
    }
  }
  for (std::size_t index = 0; index < run.tasks.size(); ++index) {
    const Task& task = run.tasks[index];
    const Result& result = run.results[index];
    if (result.status == Status::measured || result.status == Status::not_applicable || task.retest_of)
      continue;
    coverage.whole = false;
    const bool blames_one_host = result.fault && !result.suspects.empty() &&
                                 result.suspects.front().host == result.suspects.back().host;
    for (const std::size_t host : task.hosts) {
      const bool is_excused =
          task.hosts.size() > 1 && (done_together.contains({host, task.test->name}) ||
                                    (blames_one_host && host != result.suspects.front().host));
      if (!is_excused) coverage.by_host[host] = false;
    }
  }
  return coverage;
}

}  // namespace

Judgement judge(const Run& run) {
  Examination examination{run};
  Cases& cases = examination.cases;
  conclude(run, examination.standards, examination.diagnoses, cases);
  merge_host_wide_cases(run.inventory, cases);
  for (const Finding& note : run.notes) cases.push_back({note});

  Coverage coverage = find_coverage(run);
  Judgement judgement;
  for (Case& found : cases) {
    for (const std::size_t host : found.in_doubt) coverage.by_host[host] = false;
    judgement.findings.push_back(std::move(found.finding));
  }
  for (const bool covered : coverage.by_host) {
    judgement.hosts.push_back(covered ? Verdict::pass : Verdict::incomplete);
    coverage.whole = coverage.whole && covered;
  }
  judgement.verdict = coverage.whole ? Verdict::pass : Verdict::incomplete;
  for (const Finding& finding : judgement.findings) {
    if (finding.severity != Severity::fail) continue;
    judgement.verdict = Verdict::fail;
    if (finding.host && !finding.peer) judgement.hosts[*finding.host] = Verdict::fail;
  }
  std::stable_sort(judgement.findings.begin(), judgement.findings.end(),
                   [](const Finding& left, const Finding& right) {
                     return std::tuple{right.severity, left.host} < std::tuple{left.severity, right.host};
                   });
  return judgement;
}

Judgement preview(Run planned) {
  planned.results.assign(planned.tasks.size(), {.status = Status::measured, .value = 1});
  return judge(planned);
}

std::vector<Step> plan_retests(const Run& run) {
  const Examination examination{run};
  return plan_retests(run, examination.standards, examination.diagnoses, examination.cases);
}

}  // namespace shakedown::judge
