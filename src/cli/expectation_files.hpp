#pragma once

#include <string>
#include <vector>

#include "core/json_text.hpp"

namespace shakedown::cli {

// The platforms that are built into the binary.
std::vector<std::string> platform_names();

// A platform by name, or else a file, with everything that it extends. Empty for an empty name. Prints the
// files' warnings, which the result also holds for the report. Throws UsageError.
JsonText load_expectations(const std::string& name);

}  // namespace shakedown::cli
