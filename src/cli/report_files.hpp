#pragma once

#include <filesystem>

#include "model/run.hpp"

namespace shakedown::cli {

// Replaces report.json and report.html, each in one step. Throws Error if it cannot.
void write_report_files(const std::filesystem::path& directory, const Run& run, const Judgement& judgement);

// The same at a command's end, where the files must agree with the last line and the exit code. If they do
// not fit, the judgement says so and is no pass, the files hold it without the results, and this returns
// false.
bool write_final_report_files(const std::filesystem::path& directory, const Run& run, Judgement& judgement);

// Whether either file is missing or older than the journal.
bool are_report_files_stale(const std::filesystem::path& directory);

}  // namespace shakedown::cli
