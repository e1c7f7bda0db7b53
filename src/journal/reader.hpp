#pragma once

#include <filesystem>
#include <istream>
#include <string>

#include "journal/format.hpp"
#include "journal/history.hpp"

namespace shakedown::journal {

// Reads a directory's journal, however it ended. Throws UsageError if there is none or it is of a newer
// version.
Run read(const std::filesystem::path& directory);
Run read(std::istream& lines, const std::string& name);
// Reads up to the last point from which a launch can go on: it leaves out a half-written line, inventory or
// plan at the end. `length` is set to the bytes before that point.
History read_to_resume(const std::filesystem::path& directory, Bytes& length);
// Whether a live process still appends to it.
bool is_being_written(const std::filesystem::path& directory);

}  // namespace shakedown::journal
