#pragma once

#include <string>
#include <vector>

#include "model/run.hpp"

namespace shakedown::report {

// What `plan` shows.
struct Plan {
  std::string hosts_from;            // "this machine", "the topology file" or "the order".
  std::vector<std::string> assumed;  // About the hosts, where the order is silent.
  Inventory inventory;
  std::vector<Finding> notes;
  std::vector<Step> steps;
  std::size_t checked_hosts = 0;  // The checks are those of a run on so many; fewer than all in a vast plan.
  std::vector<Check> checks;      // Their worst values and outcomes mean nothing yet.
  std::vector<NotChecked> not_checked;
  std::vector<Seconds> step_estimates;
  Seconds estimate{0};  // Of the whole run, with its start.
};

}  // namespace shakedown::report
