#pragma once

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.hpp"

// A price file as a table: cells.cpp reads its rows, numbers and times, and layout.cpp finds its columns.
namespace shakedown::indicators {

struct Row {
  std::size_t line = 0;
  std::vector<std::string_view> cells;  // Without their quotes and outer spaces.
  std::size_t width = 0;                // Up to the last cell that is not empty.

  std::string_view operator[](std::size_t column) const { return column < width ? cells[column] : ""; }
};

// Copy it to read the same rows again.
struct RowReader {
  std::string_view rest;
  char delimiter = ',';
  std::size_t line = 1;

  bool next(Row& row);
};

UsageError error_at(std::size_t line, const std::string& cause, const char* fix = "correct or remove it");
inline constexpr const char* add_a_header = "put a header such as Date,Open,High,Low,Close above this line";
// A cell in quotes, short and safe to print.
std::string shown(std::string_view cell);
// "h?chst": a word in Latin letters, the same from UTF-8 and from Windows-1252.
std::string mask_accents(std::string_view word);
bool is_in(std::string_view spaced_words, std::string_view word);
bool is_missing(std::string_view cell);

// Allows a currency, an exponent, accountants' brackets, and thousands separators where they belong.
std::optional<double> parse_number(std::string_view cell, char decimal_mark);
inline std::optional<double> parse_any_number(std::string_view cell) {
  const std::optional<double> number = parse_number(cell, '.');
  return number ? number : parse_number(cell, ',');
}
inline bool is_number(std::string_view cell) { return parse_any_number(cell).has_value(); }

struct Time {
  // Since 1970, if 01/02/03 has its month, its day or its year first. NaN where there is no such date.
  std::array<double, 3> seconds{};
  bool lacks_century = false;
  bool has_clock = false;
  bool has_zone = false;
};
// Nothing for a bare number such as 20240131 or a Unix time.
std::optional<Time> parse_date(std::string_view cell);
// The seconds since midnight of "9:30 PM" or a spreadsheet's "0.395833". "930" only sorts like them.
std::optional<double> parse_clock(std::string_view cell);

enum Role : std::size_t { open, high, low, close };
inline constexpr std::array role_names{"open", "high", "low", "close"};
inline constexpr std::size_t no_column = std::string_view::npos;  // Its cells are empty.

struct Layout {
  RowReader rows;  // At the first row after the header, which is empty if there is none.
  Row header;
  std::array<std::size_t, 4> prices{no_column, no_column, no_column, no_column};  // By role.
  std::size_t date = no_column;   // Or date and time, or any number that grows with time.
  std::size_t clock = no_column;  // A time of day on its own.
  std::size_t least_cells = 0;
  std::size_t most_cells = 0;
  bool was_a_choice = false;   // The user should see which columns were taken.
  bool unusual_order = false;  // Unnamed, and not open, high, low, close.
  int continuity = 0;          // Unnamed rows clearly open at the close of the row above (1) or below (-1).

  bool is_price(std::size_t column) const { return std::ranges::count(prices, column) > 0; }
  bool has_times() const { return date != no_column || clock != no_column; }
};

// Throws UsageError if there is no table of prices, or more than one way to read it.
Layout find_layout(std::string_view text);

}  // namespace shakedown::indicators
