#pragma once

#include <cstddef>
#include <optional>
#include <string_view>
#include <utility>

#include "model/run.hpp"

namespace shakedown::journal {

// Nearly every line of a journal is an ordinary result, and building a JSON tree for each takes most of a
// report's time. This reads such a line as Journal writes it, and gives the task and its result. For any
// other line it gives nothing, and the general parser decides.
std::optional<std::pair<std::size_t, Result>> scan_result(std::string_view line);

}  // namespace shakedown::journal
