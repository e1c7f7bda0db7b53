#pragma once

#include <algorithm>
#include <cstddef>

#include "model/run.hpp"

namespace shakedown {

inline bool is_lost(const Run& run, std::size_t host) { return std::ranges::count(run.lost_hosts, host) > 0; }

inline constexpr const char* check_the_silent_host =
    "check its power and network, and its kernel log; then test it again";

}  // namespace shakedown
