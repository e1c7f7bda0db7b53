#pragma once

#include <vector>

#include "model/inventory.hpp"
#include "model/task.hpp"

namespace shakedown::plan {

// How long a healthy run takes: the suites' own models of their tests, and what lies between the tests.
// docs/reports.md states the model.
struct Estimate {
  std::vector<Seconds> steps;
  Seconds total{0};  // With the start and the end of the job.
};

Estimate estimate_time(const std::vector<Step>& steps, const Inventory& inventory);

}  // namespace shakedown::plan
