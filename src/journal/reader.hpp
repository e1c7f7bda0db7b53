#pragma once

#include <filesystem>
#include <istream>
#include <string>

#include "journal/format.hpp"
#include "model/run.hpp"

namespace shakedown::journal {

// Reads a directory's journal, however it ended. Throws UsageError if there is none or it is of a newer
// version.
Run read(const std::filesystem::path& directory);
Run read(std::istream& lines, const std::string& name);
// Whether a live process still appends to it.
bool is_being_written(const std::filesystem::path& directory);

}  // namespace shakedown::journal
