#pragma once

#include <vector>

#include "judge/diagnosis.hpp"

namespace shakedown::judge {

// For each failing diagnosis that has no retest yet: its worst tests again, and host pairs with known good
// partners. For a collective that failed in one host with no culprit: its GPUs in pairs.
std::vector<Step> plan_retests(const Run& run, const Standards& standards,
                               const std::vector<Diagnosis>& diagnoses, const Cases& cases);

}  // namespace shakedown::judge
