#include "journal/remaining.hpp"

#include "journal/format.hpp"

namespace shakedown::journal {

bool is_finished(const Result& result) {
  if (result.is_checkpoint) return false;
  return result.status != Status::not_run || (result.reason != not_reached && result.reason != in_flight);
}

std::vector<TaskIndexes> remaining(const Run& run) {
  std::vector<TaskIndexes> steps;
  for (std::size_t task = 0; task < run.tasks.size(); ++task) {
    if (is_finished(run.results[task])) continue;
    if (steps.empty() || run.tasks[steps.back().back()].step != run.tasks[task].step) steps.emplace_back();
    steps.back().push_back(task);
  }
  return steps;
}

}  // namespace shakedown::journal
