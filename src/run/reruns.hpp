#pragma once

#include <map>
#include <optional>
#include <vector>

#include "journal/remaining.hpp"
#include "run/actions.hpp"

namespace shakedown::run {

// A crash or a hang ends every task of its worker, and one GPU's error can surface on another. So tasks that
// fail together in one worker run again before anything is journalled, one at a time on each host.
class Reruns {
 public:
  // Keeps the result, and returns true, if it is that of a rerun or may have another task's cause.
  bool hold_back(std::size_t id, const Task& task, bool shared_its_worker, const Result& result);
  // The tasks to run now; none once all have run.
  journal::TaskIndexes next();
  // What to journal for the tasks that were held back. A fault that none of them repeats still counts.
  std::vector<Record> conclude();

 private:
  struct Attempts {
    std::size_t id;
    Task task;
    Result together;
    std::optional<Result> alone;
  };

  std::map<std::size_t, std::vector<Attempts>> by_host_;
};

}  // namespace shakedown::run
