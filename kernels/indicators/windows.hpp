#pragma once

#include "kernels/indicators/portable.hpp"

// Bollinger and Donchian: a thread for each bar looks back once, and passes every period on its way.
namespace shakedown::indicators {

SHAKEDOWN_DEVICE void write_bands(Lines lines, std::size_t bars, std::size_t bar, double upper, double middle,
                                  double lower) {
  lines.values[bar] = upper;
  lines.values[bars + bar] = middle;
  lines.values[2 * bars + bar] = lower;
}

// Calls take(1), take(2)... for the bars before `bar`, and finish(index, ready) on reaching each period.
// `ready` is false where the series is too young for it.
template <std::size_t Count, typename Take, typename Finish>
SHAKEDOWN_DEVICE void look_back(const std::array<std::size_t, Count>& periods, std::size_t bar, Take take,
                                Finish finish) {
  SHAKEDOWN_UNROLL
  for (std::size_t index = 0; index < Count; ++index) {
    const bool ready = bar + 1 >= periods[index];
    if (ready) {
      SHAKEDOWN_UNROLL
      for (std::size_t back = index == 0 ? 1 : periods[index - 1]; back < periods[index]; ++back) take(back);
    }
    finish(index, ready);
  }
}

struct BollingerBars {
  Prices prices;
  Output output;

  SHAKEDOWN_DEVICE void operator()(std::size_t bar) const {
    constexpr auto periods = band_periods;
    constexpr auto widths = bollinger_widths;
    // Summing offsets from a close inside the window keeps the variance accurate at any price level.
    const double* close = prices.close + bar;
    const double pivot = load_constant(close);
    double sum = 0;
    double squares = 0;
    const auto take = [&](std::size_t back) {
      const double offset = load_constant(close - back) - pivot;
      sum += offset;
      squares += offset * offset;
    };
    look_back(periods, bar, take, [&](std::size_t index, bool ready) {
      const double share = 1.0 / static_cast<double>(periods[index]);
      const double shift = sum * share;
      const double mean = pivot + shift;
      const double deviation = std::sqrt(larger(squares * share - shift * shift, 0.0));
      SHAKEDOWN_UNROLL
      for (std::size_t width = 0; width < widths.size(); ++width) {
        const double reach = widths[width] * deviation;
        write_bands(output[index * widths.size() + width], prices.bars, bar, ready ? mean + reach : no_value,
                    ready ? mean : no_value, ready ? mean - reach : no_value);
      }
    });
  }
};

struct DonchianBars {
  Prices prices;
  Output output;

  SHAKEDOWN_DEVICE void operator()(std::size_t bar) const {
    constexpr auto periods = donchian_periods;
    const double* high = prices.high + bar;
    const double* low = prices.low + bar;
    double highest = load_constant(high);
    double lowest = load_constant(low);
    const auto take = [&](std::size_t back) {
      highest = larger(highest, load_constant(high - back));
      lowest = smaller(lowest, load_constant(low - back));
    };
    look_back(periods, bar, take, [&](std::size_t index, bool ready) {
      write_bands(output[index], prices.bars, bar, ready ? highest : no_value,
                  ready ? (highest + lowest) / 2 : no_value, ready ? lowest : no_value);
    });
  }
};

}  // namespace shakedown::indicators
