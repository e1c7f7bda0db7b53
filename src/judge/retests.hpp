#pragma once

#include <vector>

#include "judge/coverage.hpp"
#include "judge/diagnosis.hpp"

namespace shakedown::judge {

// The tests that would confirm each diagnosis, tell its suspects apart, or show a part working that a bad
// partner has hidden. Each runs beside the tests that it first ran with. Empty when nothing more would help.
std::vector<Step> plan_retests(const Run& run, const Standards& standards,
                               const std::vector<Diagnosis>& diagnoses, const Cases& cases,
                               const std::vector<Gap>& gaps, const std::vector<std::size_t>& to_repeat);

}  // namespace shakedown::judge
