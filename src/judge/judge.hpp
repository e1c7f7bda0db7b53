#pragma once

#include <vector>

#include "core/run.hpp"

namespace shakedown::judge {

// A pure function of the run, which holds its expectations.
Judgement judge(const Run& run);

// What to measure again before anything fails on speed. Empty once every suspect has had its retest.
std::vector<Step> plan_retests(const Run& run);

}  // namespace shakedown::judge
