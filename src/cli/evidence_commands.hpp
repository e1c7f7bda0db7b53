#pragma once

#include <string>
#include <vector>

#include "model/run.hpp"

// These print to standard output, return the exit code and throw UsageError.
namespace shakedown::cli {

int compare_command(const std::string& old_dir, const std::string& new_dir);
// Writes nothing unless every file is recognised.
int import_command(const std::vector<std::string>& files, const std::string& out, RunInfo info);

}  // namespace shakedown::cli
