#pragma once

#include <ostream>
#include <vector>

#include "model/run.hpp"

// Each writes nothing for an empty list.
namespace shakedown::report {

void write_checks(std::ostream& out, const std::vector<Check>& checks);
// For a fleet: the tightest pass of each suite, and its worst miss of each kind of standard.
void write_brief_checks(std::ostream& out, const std::vector<Check>& checks);
// Without worst values or outcomes, for a run that has not begun.
void write_planned_checks(std::ostream& out, const std::vector<Check>& checks);
// For a plan: every metric by its name.
void write_planned_omissions(std::ostream& out, const std::vector<NotChecked>& not_checked);
// For one host: every reason, with the metrics of a suite counted.
void write_not_checked(std::ostream& out, const std::vector<NotChecked>& not_checked);
// For a fleet: about a line for each reason.
void write_brief_not_checked(std::ostream& out, const std::vector<NotChecked>& not_checked);

}  // namespace shakedown::report
