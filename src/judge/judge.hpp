#pragma once

#include <vector>

#include "model/run.hpp"

namespace shakedown::judge {

// A pure function of the run, which holds its expectations.
Judgement judge(const Run& run);

// The checks, and what would go unchecked, of a run that is planned and has no results yet. It has no
// verdict, its checks have no worst value, and its findings are mistakes in the order.
Judgement preview(Run planned);

// What to measure again before anything fails on speed. Empty once every suspect has had its retest.
std::vector<Step> plan_retests(const Run& run);

}  // namespace shakedown::judge
