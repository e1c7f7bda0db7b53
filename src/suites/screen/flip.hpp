#pragma once

#include <cstdint>
#include <string>

#include "kernels/screen_types.hpp"

namespace shakedown::screen {

// What --test-flip spoils. At most one of the two.
struct Flip {
  SmFlip in_sm;
  std::uint64_t word = no_word;  // Of the memory that is checked.
};

// From "UNIT:SM" or "memory:ADDRESS"; nothing is spoiled for an empty text. Throws UsageError.
Flip parse_flip(const std::string& text);

}  // namespace shakedown::screen
