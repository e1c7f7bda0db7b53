#pragma once

#include <ostream>

#include "model/run.hpp"

namespace shakedown::report {

// The indicators suite's cold and warm figures; see docs/indicators.md. Throws UsageError if the run has
// no such results.
void write_indicators_json(std::ostream& out, const Run& run, const Judgement& judgement);

}  // namespace shakedown::report
