#pragma once

#include <cstddef>
#include <string_view>

#include "core/units.hpp"

// What one file may hold. Within these, time and memory grow in step with its size. docs/import.md states
// them.
namespace shakedown::logs {

inline constexpr Bytes largest_log = GiB;
inline constexpr std::size_t most_lines = 10'000'000;
inline constexpr Bytes longest_line = 16 * MiB;
inline constexpr Bytes largest_json = 16 * MiB;
inline constexpr std::size_t most_results = 250'000;
// Each result counts once for each of its hosts.
inline constexpr std::size_t most_host_results = 2'500'000;
// A GPU counts each time that a run lists it.
inline constexpr std::size_t most_gpus = 2'500'000;
// Over all the files. A host is one line of the journal.
inline constexpr std::size_t most_gpus_of_host = 4096;
inline constexpr std::size_t longest_name = 255;

// Throws UsageError naming `file` if `count` of `what` is past `limit`.
void require_within(std::string_view file, std::size_t count, std::size_t limit, std::string_view what);

}  // namespace shakedown::logs
