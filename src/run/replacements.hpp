#pragma once

#include <functional>
#include <vector>

#include "run/actions.hpp"
#include "run/attendance.hpp"

namespace shakedown::run {

// A collective that merely leaves hosts out compares with nothing. So those that remain to be run are planned
// anew for the hosts that are left, and are judged like any other.
struct Replacements {
  std::vector<Step> steps;
  std::vector<Record> replaced;  // The results for the tasks that they stand in for.
};

using Planner = std::function<std::vector<Step>(const Inventory&)>;
Replacements replace_collectives(const Run& run, const Attendance& attendance, const Planner& plan);

}  // namespace shakedown::run
