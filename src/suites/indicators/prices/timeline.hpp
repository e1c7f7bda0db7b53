#pragma once

#include <array>
#include <optional>

#include "suites/indicators/prices/layout.hpp"
#include "suites/indicators/prices/values.hpp"

namespace shakedown::indicators {

// How often something was met, and where first.
struct Tally {
  std::size_t count = 0;
  std::size_t first_line = 0;

  void add(std::size_t line) {
    if (count++ == 0) first_line = line;
  }
};

// Follows the times of a file's bars, to learn which way they run. Only their order matters, so 01/02/2024
// is read in every way at once, and a way is dropped when it meets no real date or breaks the order.
class Timeline {
 public:
  struct Order {
    bool newest_first = false;
    Tally repeats;  // Times that a clock change or a spreadsheet's rounding has made alike.
  };

  Timeline(const Layout& layout, Decimal decimal) : layout_{layout}, decimal_{decimal} {}

  // Throws UsageError once no way is left.
  void add(const Row& row);
  // Throws UsageError if the ways that are left disagree.
  Order order() const;

 private:
  struct Way {
    bool alive = true;
    std::optional<double> last_s;
    int direction = 0;
    std::optional<double> clock_change_s;
    Tally repeats;
  };
  enum class Step { fine, repeated, reversed };
  static Step advance(Way& way, double time_s, bool local, bool rounded, std::size_t line);

  const Layout& layout_;
  Decimal decimal_;
  std::array<Way, date_orders.size()> ways_;
  std::size_t last_line_ = 0;
  std::string_view last_date_;
};

}  // namespace shakedown::indicators
