#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "core/error.hpp"

namespace shakedown::cli {

// The text that a command's --help starts with. The program's own for an empty name.
std::string examples_of(std::string_view command);

// For a mistyped "command" or "option". It names the nearest known one, if any is near.
UsageError unknown_word(std::string_view kind, std::string_view typed, const std::vector<std::string>& known);

}  // namespace shakedown::cli
