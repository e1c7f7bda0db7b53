#include "cli/live_findings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "core/text.hpp"
#include "judge/faults.hpp"
#include "judge/so_far.hpp"
#include "model/is_soak.hpp"
#include "model/suspects.hpp"
#include "report/parts.hpp"

namespace shakedown::cli {
namespace {

// A fault of the whole fleet must not bury the log.
constexpr std::size_t most_faults_told = 40;

// Which suspect is to blame, and whether it is a GPU or the NIC behind it, takes later results to tell.
std::string place_of_fault(const Inventory& inventory, const Task& task,
                           const std::vector<Component>& suspects) {
  if (suspects.size() == 1 && task.hosts.size() == 1)
    return report::named_place_of({.host = suspects[0].host, .part = label_of(suspects[0])}, inventory);
  std::set<std::size_t> hosts;
  for (const Component& suspect : suspects) hosts.insert(suspect.host);
  if (hosts.size() > 2) return fmt::format("among {} hosts", hosts.size());
  std::vector<std::string> names;
  names.reserve(hosts.size());
  for (const std::size_t host : hosts) names.push_back(printable(inventory.hosts[host].name));
  return join(names, " or ");
}

}  // namespace

std::string LiveFindings::news_in(const Run& run, std::size_t task, const Result& result) {
  if (is_soak(*run.tasks[task].test)) return news_in_soak(run, task, result);
  return result.fault ? news_of_fault(run, run.tasks[task], result) : "";
}

std::string LiveFindings::news_of_fault(const Run& run, const Task& task, const Result& result) {
  if (faults_told_.size() > most_faults_told) return "";
  const Kind kind = *result.fault;
  const std::vector<Component> suspects = suspects_of(task, result);
  const auto is_accused = [&](const Component& suspect) {
    return accused_.contains({suspect, kind}) ||
           (task.hosts.size() > 1 && hosts_told_.contains({suspect.host, kind}));
  };
  if (std::ranges::any_of(suspects, is_accused)) return "";
  if (suspects.size() == 1) {
    accused_.emplace(suspects.front(), kind);
    hosts_told_.emplace(suspects.front().host, kind);
  }
  const std::string place = place_of_fault(run.inventory, task, suspects);
  if (!faults_told_.emplace(place, kind).second) return "";
  if (faults_told_.size() > most_faults_told) return "More tests have failed, which the report will list.\n";
  return fmt::format("Found so far: FAIL {}: {}\n", place,
                     printable(judge::describe_fault(*task.test, result)));
}

std::string LiveFindings::news_in_soak(const Run& run, std::size_t task, const Result& result) {
  std::string news;
  for (const Finding& finding : judge::findings_so_far(run, task, result)) {
    const auto [told, is_new] =
        told_.try_emplace({*finding.host, finding.part, finding.kind}, finding.severity);
    if (!is_new && told->second >= finding.severity) continue;
    told->second = finding.severity;
    news += fmt::format("Found so far: {} {}: {}\n", finding.severity == Severity::fail ? "FAIL" : "WARN",
                        report::named_place_of(finding, run.inventory), printable(finding.message));
  }
  return news;
}

}  // namespace shakedown::cli
