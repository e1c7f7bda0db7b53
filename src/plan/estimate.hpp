#pragma once

#include <vector>

#include "model/options.hpp"
#include "model/task.hpp"

namespace shakedown::plan {

// How long a healthy run takes, roughly. docs/reports.md states the model.
struct Estimate {
  std::vector<Seconds> steps;
  Seconds total{0};  // With the start of the job.
};

Estimate estimate_time(const std::vector<Step>& steps, Profile profile);

}  // namespace shakedown::plan
