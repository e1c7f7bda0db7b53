#include "cli/live_findings.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "judge/so_far.hpp"

namespace shakedown::cli {

std::string LiveFindings::news_in(const Run& run, std::size_t task, const Result& result) {
  if (run.tasks[task].test->duration == Seconds{0}) return "";
  std::string news;
  for (const Finding& finding : judge::findings_so_far(run, task, result)) {
    const auto [told, is_new] =
        told_.try_emplace({*finding.host, finding.part, finding.kind}, finding.severity);
    if (!is_new && told->second >= finding.severity) continue;
    told->second = finding.severity;
    const std::string place = run.inventory.hosts[*finding.host].name + ' ' + finding.part;
    news += fmt::format("Found so far: {} {}: {}\n", finding.severity == Severity::fail ? "FAIL" : "WARN",
                        printable(trim(place)), printable(finding.message));
  }
  return news;
}

}  // namespace shakedown::cli
