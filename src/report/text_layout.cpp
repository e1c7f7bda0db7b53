#include "report/text_layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"
#include "core/units.hpp"

namespace shakedown::report {

std::size_t width_of(const std::string& text) {
  return static_cast<std::size_t>(
      std::count_if(text.begin(), text.end(), [](char byte) { return (byte & 0xc0) != 0x80; }));
}

std::size_t lines_in(const std::string& text) {
  return static_cast<std::size_t>(std::ranges::count(text, '\n'));
}

std::string padding(const std::string& text, std::size_t width) {
  return std::string(width - std::min(width, width_of(text)), ' ');
}

std::string format_figure(double value) {
  const bool is_whole = value == std::round(value) && std::abs(value) < 1e9;
  return is_whole ? fmt::format("{:.0f}", value) : format_value(value);
}

void write_columns(std::ostream& out, std::vector<std::vector<std::string>> rows,
                   std::string_view alignment) {
  // One very long name overflows its own row, and does not widen the others.
  constexpr std::size_t widest_column = 56;
  std::vector<std::size_t> widths(alignment.size());
  for (std::vector<std::string>& row : rows) {
    for (std::size_t column = 0; column < widths.size(); ++column) {
      row[column] = printable(row[column]);
      if (const std::size_t width = width_of(row[column]); width <= widest_column)
        widths[column] = std::max(widths[column], width);
    }
  }
  for (const std::vector<std::string>& row : rows) {
    std::string line;
    for (std::size_t column = 0; column < widths.size(); ++column) {
      const std::string spaces = padding(row[column], widths[column]);
      line += "  " + (alignment[column] == 'r' ? spaces + row[column] : row[column] + spaces);
    }
    out << line.substr(0, line.find_last_not_of(' ') + 1) << '\n';
  }
}

void write_wrapped(std::ostream& out, const std::string& heading, const std::vector<std::string>& items) {
  constexpr std::size_t most_items = 100;
  const bool has_commas =
      std::ranges::any_of(items, [](const std::string& item) { return item.find(',') != std::string::npos; });
  const char* separator = has_commas ? ";" : ",";
  std::string line = fmt::format("  {}:", printable(heading));
  const auto add = [&](const std::string& word) {
    if (width_of(line) + 1 + width_of(word) > page_width) {
      out << line << '\n';
      line = "     ";
    }
    line += " " + word;
  };
  for (std::size_t at = 0; at < std::min(items.size(), most_items); ++at)
    add(printable(items[at]) + (at + 1 < items.size() ? separator : ""));
  if (items.size() > most_items) add(fmt::format("and {} more", items.size() - most_items));
  out << line << '\n';
}

void write_one_line(std::ostream& out, const std::string& heading, const std::vector<std::string>& items) {
  const auto with = [&](std::size_t shown) {
    return printable(fmt::format("  {}: {}", heading, join_some(items, shown)));
  };
  std::size_t shown = std::min(items.size(), page_width);
  while (shown > 1 && width_of(with(shown)) > page_width) --shown;
  out << with(shown) << '\n';
}

}  // namespace shakedown::report
