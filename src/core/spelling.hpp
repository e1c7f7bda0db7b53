#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace shakedown {

// Edits to turn the pattern into the name, where * takes any text for nothing.
std::size_t edit_distance(std::string_view pattern, std::string_view name);

// The known word that was probably meant. Nothing if none is close.
std::optional<std::string> nearest_word(std::string_view typed, const std::vector<std::string>& known);

}  // namespace shakedown
