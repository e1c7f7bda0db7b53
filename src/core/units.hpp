#pragma once

#include <chrono>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace shakedown {

using Seconds = std::chrono::duration<double>;
using Bytes = std::size_t;

inline constexpr Bytes KiB = 1024;
inline constexpr Bytes MiB = 1024 * KiB;
inline constexpr Bytes GiB = 1024 * MiB;

constexpr double gb_per_s(Bytes moved, Seconds took) {
  return static_cast<double>(moved) / 1e9 / took.count();
}

// The parsers throw UsageError.

// "4096", "64K" and "1MiB" count in powers of 1024; "2GB" in powers of 1000.
Bytes parse_size(std::string_view text);
// One size, or FIRST:LAST:STEP where STEP is a size to add or "xN" to multiply.
std::vector<Bytes> parse_sizes(std::string_view text);
// "500ms", "30s", "5m", "8h", "2d".
Seconds parse_time(std::string_view text);

// Exact, so that parse_size reads it back: "512MiB", "4097B".
std::string format_size(Bytes size);
// Rounded for people: "4.2 s", "3 min 20 s".
std::string format_time(Seconds time);
// Three or four significant digits: "55.31", "1506".
std::string format_value(double value);

}  // namespace shakedown
