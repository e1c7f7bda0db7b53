#pragma once

#include <array>
#include <optional>
#include <string_view>

// The numbers and times in a price file's cells.
namespace shakedown::indicators {

inline bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

// Empty, "null", "NaN", "#N/A", "-" and the like.
bool is_missing(std::string_view cell);

enum class Decimal { point, comma };

// Allows a currency, an exponent, accountants' brackets, and thousands separators where they belong.
std::optional<double> parse_number(std::string_view cell, Decimal decimal);
// With a decimal point if that is possible, and else with a comma.
std::optional<double> parse_any_number(std::string_view cell);

// Ways to read 01/02/03.
enum class DateOrder { month_first, day_first, year_first };
inline constexpr std::array date_orders{DateOrder::month_first, DateOrder::day_first, DateOrder::year_first};

// A date as written, with any time of day.
struct Stamp {
  struct Part {
    int value = 0;
    bool short_form = true;  // At most two digits.
  };
  std::array<Part, 3> parts;
  std::optional<DateOrder> order;  // Where the spelling settles it.
  std::optional<double> clock_s;
  std::optional<double> zone_s;

  // Since 1970. A two-digit year is the one nearest to `near_s`. Nothing if there is no such date.
  std::optional<double> seconds(DateOrder assumed, double near_s) const;
};

// Nothing for a bare number such as 20240131 or a Unix time.
std::optional<Stamp> parse_stamp(std::string_view cell);
// The seconds since midnight of "9:30", "9:30:15 PM" or a spreadsheet's "0.395833". Packed forms such as
// "093015" and "930" give a value that only sorts like them.
std::optional<double> parse_clock(std::string_view cell);

}  // namespace shakedown::indicators
