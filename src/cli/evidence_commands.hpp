#pragma once

#include <string>
#include <vector>

#include "model/run.hpp"

// These print to standard output, return the exit code and throw UsageError.
namespace shakedown::cli {

int compare_command(const std::string& old_dir, const std::string& new_dir, const std::string& format);
// Writes nothing unless every file is recognised.
int import_command(const std::vector<std::string>& files, const std::string& out, RunInfo info);
// Writes nothing unless the runs can be joined. `info` describes this command.
int signoff_command(const std::vector<std::string>& directories, const std::string& out,
                    const std::string& expect, const RunInfo& info);

}  // namespace shakedown::cli
