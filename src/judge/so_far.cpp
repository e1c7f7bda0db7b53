#include "judge/so_far.hpp"

#include <utility>

#include "judge/checks.hpp"
#include "judge/faults.hpp"

namespace shakedown::judge {

std::vector<Finding> findings_so_far(const Run& run, std::size_t task, const Result& result) {
  const std::size_t host = run.tasks[task].hosts.front();
  Run alone{.info = run.info,
            .inventory = {.hosts = {run.inventory.hosts[host]}},
            .tasks = {{run.tasks[task].test, {0}}},
            .results = {result}};
  for (Suspect& suspect : alone.results.front().suspects) suspect.host = 0;
  for (const Xid& xid : run.xids) {
    if (xid.task != task) continue;
    Xid& own = alone.xids.emplace_back(xid);
    own.task = own.host = 0;
  }
  const Evidence evidence{alone};
  Cases cases;
  trace_faults(alone, cases);
  (run.tasks[task].test->nics.empty() ? check_gpus : check_nics)(evidence, cases);

  std::vector<Finding> findings;
  for (Case& found : cases) {
    // The rest were there before the task began.
    if (found.finding.results.empty()) continue;
    found.finding.host = host;
    found.finding.results.assign(1, task);
    findings.push_back(std::move(found.finding));
  }
  return findings;
}

}  // namespace shakedown::judge
