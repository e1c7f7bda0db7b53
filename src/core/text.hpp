#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shakedown {

// Keeps empty fields.
std::vector<std::string_view> split(std::string_view text, char separator);
std::string_view trim(std::string_view text);
std::string lower_case(std::string_view text);
std::string join(const std::vector<std::string>& items, std::string_view separator = ", ");
// "a, b, c and 5 more"
std::string join_some(const std::vector<std::string>& items, std::size_t most = 6);
// "1 GPU", "8 GPUs"
std::string count_of(std::size_t count, std::string_view noun);
// Escapes control characters, so that a user's text stays on its line and cannot drive a terminal.
std::string printable(std::string_view text);
// One word for a POSIX shell.
std::string shell_word(std::string_view text);

// The kernel's list form, "0-3,8", to and from ascending numbers.
std::string format_ranges(const std::vector<int>& numbers);
std::vector<int> parse_ranges(std::string_view text);

}  // namespace shakedown
