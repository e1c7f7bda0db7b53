#include "judge/judge.hpp"

#include <algorithm>
#include <map>

namespace shakedown::judge {

Judgement judge(const Run& run) {
  Judgement judgement{
      .hosts = std::vector(run.inventory.hosts.size(), run.took ? Verdict::pass : Verdict::incomplete),
      .findings = run.notes};
  std::map<std::pair<Suspect, Kind>, std::size_t> finding_of;
  for (std::size_t task = 0; task < run.tasks.size(); ++task) {
    const Result& result = run.results[task];
    for (const std::size_t host : run.tasks[task].hosts) {
      if (result.status != Status::measured && result.status != Status::not_applicable)
        judgement.hosts[host] = Verdict::incomplete;
    }
    if (!result.fault) continue;
    const Suspect suspect =
        result.suspects.empty() ? Suspect{run.tasks[task].hosts.front()} : result.suspects.front();
    const auto [place, is_new] = finding_of.try_emplace({suspect, *result.fault}, judgement.findings.size());
    if (is_new)
      judgement.findings.push_back({.severity = Severity::fail,
                                    .kind = *result.fault,
                                    .host = suspect.host,
                                    .part = suspect.part,
                                    .message = result.reason,
                                    .fix = "drain the host"});
    judgement.findings[place->second].results.push_back(task);
  }
  const bool complete =
      run.took && std::count(judgement.hosts.begin(), judgement.hosts.end(), Verdict::incomplete) == 0;
  judgement.verdict = complete ? Verdict::pass : Verdict::incomplete;
  for (const Finding& finding : judgement.findings) {
    if (finding.severity != Severity::fail) continue;
    judgement.verdict = Verdict::fail;
    if (finding.host) judgement.hosts[*finding.host] = Verdict::fail;
  }
  return judgement;
}

std::vector<Step> plan_retests(const Run& /*run*/) { return {}; }

}  // namespace shakedown::judge
