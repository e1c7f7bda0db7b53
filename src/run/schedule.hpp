#pragma once

#include "journal/writer.hpp"
#include "run/coordinator_link.hpp"
#include "run/job.hpp"

namespace shakedown::run {

// Each pass of retests may raise new questions for the next.
inline constexpr int most_retest_passes = 6;

// Runs what remains of the journal's plan, and then the retests that the director asks for. Shows progress
// and refreshes the report files as it goes.
void run_schedule(CoordinatorLink& link, journal::Journal& journal, Director& director);

}  // namespace shakedown::run
