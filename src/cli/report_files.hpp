#pragma once

#include <filesystem>

#include "model/run.hpp"

namespace shakedown::cli {

// Replaces report.json and report.html, each in one step. Throws Error if it cannot.
void write_report_files(const std::filesystem::path& directory, const Run& run, const Judgement& judgement);

}  // namespace shakedown::cli
