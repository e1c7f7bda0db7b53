#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/units.hpp"

// What differs between shakedown and shakedown-sim, apart from the vendors' libraries. The linker picks
// src/platform/real.cpp or tests/sim/platform.cpp.
namespace shakedown::platform {

bool is_simulated();
// Throws UsageError if the simulator's scenario is bad, or does not fit the launch.
void check_scenario();

// The size of the buffer for a transfer of `planned` bytes. On hardware it is `planned`. Simulated hosts
// share a few cores, so there a small buffer stands in for a large one.
Bytes bytes_to_move(Bytes planned);
// Says that work which reads this buffer must take as long as on one `scale` times as large.
void stand_in(const void* buffer, Bytes size, double scale);

// The monotonic clock that time caps use. Simulated, it advances only with timed work.
Seconds now();
// Runs `work` and returns how long it took.
Seconds time_on_host(const std::function<void()>& work);

// The content of a small file under /sys or /proc, trimmed; nothing if it cannot be read.
std::optional<std::string> read_system_file(const std::filesystem::path& path);
// The entries of such a folder, sorted; none if it cannot be read.
std::vector<std::filesystem::path> list_system_folder(const std::filesystem::path& path);

}  // namespace shakedown::platform
