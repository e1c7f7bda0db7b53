#pragma once

#include <vector>

#include "journal/writer.hpp"
#include "run/coordinator_link.hpp"
#include "run/job.hpp"

namespace shakedown::run {

// Each pass of retests may raise new questions for the next.
inline constexpr int most_retest_passes = 6;

// Journals the plan and runs its steps in order, then the retests that the director asks for. Shows progress
// and refreshes the report files as it goes.
void run_schedule(const std::vector<Step>& steps, CoordinatorLink& link, journal::Journal& journal,
                  Director& director);

}  // namespace shakedown::run
