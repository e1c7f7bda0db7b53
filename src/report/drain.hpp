#pragma once

#include <ostream>

#include "model/run.hpp"

namespace shakedown::report {

// An scontrol command for each failed host, with all its faults, and comments for the rest. It runs nothing.
void write_drain(std::ostream& out, const Run& run, const Judgement& judgement);

// The verdict and its first cause on one line, for a node health check.
void write_reason(std::ostream& out, const Run& run, const Judgement& judgement);

}  // namespace shakedown::report
