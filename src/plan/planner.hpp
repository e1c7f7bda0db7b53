#pragma once

#include <span>
#include <vector>

#include "model/suite.hpp"

namespace shakedown::plan {

// The suites that the options ask for, in the list's order. Throws UsageError for an unknown name.
std::vector<Suite> select_suites(std::span<const Suite> all, const Options& options);

// Throws UsageError if nothing is left to measure.
std::vector<Step> plan_steps(std::span<const Suite> suites, const Inventory& inventory,
                             const Options& options);

}  // namespace shakedown::plan
