#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "core/units.hpp"

namespace shakedown {

// The whole of a user's file or pipe. Throws UsageError if it cannot be read or is larger than `limit`.
std::string read_file(const std::filesystem::path& path, Bytes limit);

// The trimmed content of a file that may be absent, as under /sys and /proc.
std::optional<std::string> read_if_present(const std::filesystem::path& path);

}  // namespace shakedown
