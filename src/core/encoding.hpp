#pragma once

#include <string>
#include <string_view>

namespace shakedown {

inline bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool has_utf16_mark(std::string_view bytes);

// A user's file as text, whatever saved it. UTF-16 with a byte-order mark becomes UTF-8, and any other bytes
// stay as they are. Lines end in "\n", no-break spaces are spaces, and the marks are gone.
std::string to_text(std::string bytes);

}  // namespace shakedown
