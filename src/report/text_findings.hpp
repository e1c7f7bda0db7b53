#pragma once

#include <cstddef>
#include <ostream>
#include <vector>

#include "model/run.hpp"

// Each writes nothing for an empty list.
namespace shakedown::report {

using Findings = std::vector<const Finding*>;

// Each finding with its part, the command that repeats it and its advice.
void write_findings(std::ostream& out, const Run& run, const Findings& findings);
// The same in about `room` lines, for findings of one severity. If they do not fit, those with the same
// advice are one entry, and a last line counts what is left and says where to see it.
void write_findings_within(std::ostream& out, const Run& run, const Findings& findings, std::size_t room);

}  // namespace shakedown::report
