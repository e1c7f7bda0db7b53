#include "suites/indicators/series.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <random>

#include "core/error.hpp"

namespace shakedown::indicators {

std::vector<Bar> random_walk(std::size_t count, std::uint64_t seed) {
  // Whole ticks and the generator's raw bits: library distributions and libm differ between machines.
  constexpr double ticks_per_unit = 10'000;
  constexpr std::int64_t first_price = 1'000'000;
  constexpr std::int64_t lowest_price = 100'000;
  constexpr int trades_per_bar = 8;
  std::mt19937_64 random{seed};
  std::vector<Bar> bars(count);
  std::int64_t price = first_price;
  for (Bar& bar : bars) {
    std::int64_t high = price;
    std::int64_t low = price;
    std::uint64_t bits = random();
    for (int trade = 0; trade < trades_per_bar; ++trade, bits >>= 8) {
      price += 2 * static_cast<std::int64_t>(bits & 0xff) - 0xff;
      price = std::max(price, 2 * lowest_price - price);
      high = std::max(high, price);
      low = std::min(low, price);
    }
    bar = {static_cast<double>(high) / ticks_per_unit, static_cast<double>(low) / ticks_per_unit,
           static_cast<double>(price) / ticks_per_unit};
  }
  return bars;
}

std::string bars_to_text(std::span<const Bar> bars) {
  std::string text;
  std::array<char, 32> digits{};
  for (const Bar& bar : bars) {
    for (const double price : {bar.high, bar.low, bar.close}) {
      text.append(digits.data(), std::to_chars(digits.data(), digits.data() + digits.size(), price).ptr);
      text += ' ';
    }
  }
  return text;
}

std::vector<Bar> bars_from_text(std::string_view text) {
  const char* at = text.data();
  const char* const end = at + text.size();
  const auto next = [&] {
    double price = 0;
    const auto [after, error] = std::from_chars(at, end, price);
    if (error != std::errc{} || after == end || *after != ' ')
      throw Error{"the price bars reached this worker damaged", "run the same build on every host"};
    at = after + 1;
    return price;
  };
  std::vector<Bar> bars;
  while (at != end) bars.push_back({next(), next(), next()});
  return bars;
}

Series::Series(std::span<const Bar> bars) : real_bars_{bars.size()} {
  const std::size_t padded = (bars.size() + bar_alignment - 1) / bar_alignment * bar_alignment;
  block_.resize(3 * padded);
  for (std::size_t index = 0; index < padded; ++index) {
    const Bar& bar = bars[std::min(index, bars.size() - 1)];
    block_[index] = bar.high;
    block_[padded + index] = bar.low;
    block_[2 * padded + index] = bar.close;
  }
}

}  // namespace shakedown::indicators
