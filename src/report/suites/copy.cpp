#include <fmt/core.h>

#include "core/text.hpp"
#include "report/suites/exports.hpp"

namespace shakedown::report {

void write_superbench(std::ostream& out, const Run& run, const Judgement& /*judgement*/) {
  std::vector<std::string> lines_by_host(run.inventory.hosts.size());
  for (std::size_t index = 0; index < run.tasks.size(); ++index) {
    const Task& task = run.tasks[index];
    const Result& result = run.results[index];
    if (task.test->suite != "copy" || task.test->unit != "GB/s" || task.retest_of ||
        result.status != Status::measured)
      continue;
    lines_by_host[task.hosts.front()] += fmt::format("{} {:g}\n", printable(task.test->name), result.value);
  }
  if (run.info.source == Source::simulated) out << "# simulated\n";
  for (std::size_t host = 0; host < lines_by_host.size(); ++host) {
    if (lines_by_host.size() > 1) out << "# host " << printable(run.inventory.hosts[host].name) << '\n';
    out << lines_by_host[host];
  }
}

}  // namespace shakedown::report
