#pragma once

#include <ostream>

#include "model/run.hpp"
#include "report/plan.hpp"

namespace shakedown::report {

inline constexpr int schema_version = 1;

// Both stream their output, one result or task to a line, since a fleet has millions.
void write_json(std::ostream& out, const Run& run, const Judgement& judgement);
void write_plan_json(std::ostream& out, const Plan& plan);

}  // namespace shakedown::report
