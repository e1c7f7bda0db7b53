#pragma once

#include <string>
#include <vector>

namespace shakedown::cli {

// Parses the arguments, the program's name first, runs the command and returns the exit code.
int execute(const std::vector<std::string>& arguments);

}  // namespace shakedown::cli
