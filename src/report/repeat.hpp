#pragma once

#include <optional>
#include <string>

#include "model/run.hpp"

namespace shakedown::report {

// How to run the test that a finding quotes again.
struct Repeat {
  std::string where;    // "node2", "node3 and node4" or "all hosts".
  std::string command;  // For a POSIX shell.
};

// Nothing where no test shows the trouble at will, as with error counters, and for imported logs.
std::optional<Repeat> repeat_of(const Run& run, const Finding& finding);

}  // namespace shakedown::report
