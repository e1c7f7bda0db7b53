#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "suites/indicators/prices/header.hpp"
#include "suites/indicators/prices/table.hpp"

namespace shakedown::indicators {

// How well the bars of a file without names join up, if its rows run oldest first. A bar mostly opens near
// the last close, which tells the two columns apart.
enum class Continuity { unclear, as_assumed, swapped };

// Where a file keeps its bars.
struct Layout {
  RowReader rows;  // At the first row after the header.
  std::optional<Row> header;
  PriceColumns prices;
  std::optional<std::size_t> date;   // Or date and time, or any number that grows with time.
  std::optional<std::size_t> clock;  // A time of day on its own.
  // A bar has at least so many cells, and none filled beyond so many.
  std::size_t least_cells = 0;
  std::size_t most_cells = 0;

  Continuity continuity = Continuity::unclear;
  bool worth_stating = false;  // The columns were a choice that the user should see.
  bool unusual_order = false;  // Unnamed, and not open, high, low, close.
};

// Throws UsageError if there is no table of prices, or more than one way to read it.
Layout find_layout(std::string_view text);

}  // namespace shakedown::indicators
