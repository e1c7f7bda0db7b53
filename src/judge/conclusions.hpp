#pragma once

#include <unordered_map>

#include "judge/diagnosis.hpp"

namespace shakedown::judge {

// For each slow result that a finding accounts for, that finding's severity.
using Severities = std::unordered_map<std::size_t, Severity>;

// Turns each diagnosis into a case, or into evidence for its known cause.
Severities conclude(const Run& run, const Standards& standards, const std::vector<Diagnosis>& diagnoses,
                    Cases& cases);

}  // namespace shakedown::judge
