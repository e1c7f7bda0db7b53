#pragma once

#include <cstddef>
#include <ostream>
#include <string>
#include <vector>

namespace shakedown::report {

inline constexpr std::size_t page_width = 118;

// Counts characters, not bytes: names such as "256³" appear.
std::size_t width_of(const std::string& text);
std::size_t lines_in(const std::string& text);
// The spaces that bring `text` to `width`.
std::string padding(const std::string& text, std::size_t width);

// As format_value, but a count such as 132 has no decimals.
std::string format_figure(double value);

// Indented rows, with a letter in `alignment` for each column: 'l' for left and 'r' for right.
void write_columns(std::ostream& out, std::vector<std::vector<std::string>> rows, std::string_view alignment);
// "heading: a, b, c", indented, and wrapped between the items.
void write_wrapped(std::ostream& out, const std::string& heading, const std::vector<std::string>& items);
// The same on one line, with the items that do not fit counted. The first is always shown.
void write_one_line(std::ostream& out, const std::string& heading, const std::vector<std::string>& items);

}  // namespace shakedown::report
