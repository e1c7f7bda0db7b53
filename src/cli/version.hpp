#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/run.hpp"

namespace shakedown::cli {

// Shakedown's version and commit, and those of the libraries that it was built with.
std::map<std::string, std::string> versions();
// The source, command, start time and versions of a run that begins now.
RunInfo describe_this_run(const std::vector<std::string>& command);

}  // namespace shakedown::cli
