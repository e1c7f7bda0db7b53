#pragma once

#include "judge/cases.hpp"
#include "judge/evidence.hpp"

// The exact checks, which need no measure of speed. Each appends its cases.
namespace shakedown::judge {

// Link state, throttling, error counters, drift and other processes.
void check_gpus(const Evidence& evidence, Cases& cases);
void check_nics(const Evidence& evidence, Cases& cases);
// Counts and models against the order and the fleet, versions and settings that differ, and the cabling.
void check_fleet(const Evidence& evidence, Cases& cases);

// Appends each exact check that was made, and each that could not be. For a plan, whose run has not started,
// it lists what will be checked.
void record_exact_checks(const Evidence& evidence, const Cases& cases, std::vector<Check>& checks,
                         std::vector<NotChecked>& not_checked);

}  // namespace shakedown::judge
