#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "suites/indicators/prices/table.hpp"

// What the names of columns mean.
namespace shakedown::indicators {

struct PriceColumns {
  std::optional<std::size_t> open;
  std::size_t high = 0;
  std::size_t low = 0;
  std::size_t close = 0;
};

struct Header {
  std::optional<PriceColumns> columns;
  // Without columns: why the row cannot be used, if it does look like a header.
  std::optional<UsageError> fault;
  bool has_other_prices = false;  // Such as ask or adjusted ones.
};

Header read_header(const Row& row);

// From the least to the most telling.
enum class TimeName { none, qualified, plain };
TimeName time_name(std::string_view name);

}  // namespace shakedown::indicators
