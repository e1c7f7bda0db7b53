#pragma once

#include "judge/conclusions.hpp"

namespace shakedown::judge {

// Appends a check for each limit of speed, with its worst result, and gives each result its tightest check.
void record_speed_checks(const Run& run, const Standards& standards, const Severities& severities,
                         Judgement& judgement);

}  // namespace shakedown::judge
