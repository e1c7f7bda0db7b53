#include "suites/indicators/serial.hpp"

#include <algorithm>
#include <cmath>

#include "kernels/indicators/portable.hpp"

namespace shakedown::indicators {
namespace {

using Line = std::vector<double>;

// Calls visit(bar, total, anchor) for each full window. A total is the sum, by its operator+, of
// term(bar, anchor) over the window, and `anchor` is a bar inside it. Each window is the tail of one block of
// `period` bars and the head of the next, so nothing is ever subtracted and no rounding error lingers.
template <typename Term, typename Visit>
void for_each_window(std::size_t bars, std::size_t period, Term term, Visit visit) {
  std::vector<decltype(term(0, 0))> tails(period);
  for (std::size_t anchor = period - 1; anchor < bars; anchor += period) {
    tails[0] = term(anchor, anchor);
    for (std::size_t back = 1; back < period; ++back)
      tails[back] = tails[back - 1] + term(anchor - back, anchor);
    visit(anchor, tails[period - 1], anchor);
    auto head = tails[0];
    for (std::size_t ahead = 1; ahead < period && anchor + ahead < bars; ++ahead) {
      head = ahead == 1 ? term(anchor + 1, anchor) : head + term(anchor + ahead, anchor);
      visit(anchor + ahead, tails[period - 1 - ahead] + head, anchor);
    }
  }
}

void mean_and_deviation(Prices prices, std::size_t period, Line& mean, Line& deviation) {
  struct Moments {
    double sum;
    double squares;
    Moments operator+(const Moments& other) const { return {sum + other.sum, squares + other.squares}; }
  };
  mean.assign(prices.bars, no_value);
  deviation.assign(prices.bars, no_value);
  const double share = 1.0 / static_cast<double>(period);
  for_each_window(
      prices.bars, period,
      [&](std::size_t bar, std::size_t anchor) {
        const double offset = prices.close[bar] - prices.close[anchor];
        return Moments{offset, offset * offset};
      },
      [&](std::size_t bar, Moments total, std::size_t anchor) {
        const double shift = total.sum * share;
        mean[bar] = prices.close[anchor] + shift;
        deviation[bar] = std::sqrt(std::max(total.squares * share - shift * shift, 0.0));
      });
}

void donchian(Prices prices, std::size_t period, Lines lines) {
  struct Range {
    double high;
    double low;
    Range operator+(const Range& other) const {
      return {std::max(high, other.high), std::min(low, other.low)};
    }
  };
  const std::size_t bars = prices.bars;
  for (std::size_t line = 0; line < 3; ++line)
    std::fill_n(lines.values + line * bars, std::min(period - 1, bars), no_value);
  for_each_window(
      bars, period,
      [&](std::size_t bar, std::size_t) {
        return Range{prices.high[bar], prices.low[bar]};
      },
      [&](std::size_t bar, Range range, std::size_t) {
        lines.values[bar] = range.high;
        lines.values[bars + bar] = (range.high + range.low) / 2;
        lines.values[2 * bars + bar] = range.low;
      });
}

// Averages input(from), input(from + 1)...: the plain mean of the first `period`, then by `weight`.
template <typename Input>
void smooth(std::size_t bars, std::size_t from, std::size_t period, double weight, Input input, Line& line) {
  line.assign(bars, no_value);
  if (from + period > bars) return;
  double value = 0;
  for (std::size_t bar = from; bar < from + period; ++bar) value += input(bar);
  value /= static_cast<double>(period);
  line[from + period - 1] = value;
  for (std::size_t bar = from + period; bar < bars; ++bar) {
    value += rounded_product(input(bar) - value, weight);
    line[bar] = value;
  }
}

void ema(Prices prices, std::size_t period, Line& line) {
  const auto close = [&](std::size_t bar) { return prices.close[bar]; };
  smooth(prices.bars, 0, period, 2.0 / static_cast<double>(period + 1), close, line);
}

void atr(Prices prices, std::size_t period, Line& line) {
  const auto range = [&](std::size_t bar) {
    return true_range(prices.high[bar], prices.low[bar], prices.close[bar - 1]);
  };
  smooth(prices.bars, 1, period, 1.0 / static_cast<double>(period), range, line);
}

void bands(const Line& middle, const Line& spread, double width, Lines lines) {
  const std::size_t bars = middle.size();
  double* const upper = lines.values;
  double* const lower = lines.values + 2 * bars;
  std::copy(middle.begin(), middle.end(), lines.values + bars);
  std::size_t bar = 0;
  for (; bar < bars && std::isnan(middle[bar] + spread[bar]); ++bar) upper[bar] = lower[bar] = no_value;
  for (; bar < bars; ++bar) {
    upper[bar] = middle[bar] + width * spread[bar];
    lower[bar] = middle[bar] - width * spread[bar];
  }
}

void clear_until(std::size_t first, std::size_t bars, Lines lines) {
  std::fill_n(lines.values, std::min(first, bars), no_value);
  std::fill_n(lines.trend, std::min(first, bars), Trend::none);
}

void psar(Prices prices, double step, Lines lines) {
  clear_until(1, prices.bars, lines);
  if (prices.bars < 2) return;
  const double* const high = prices.high;
  const double* const low = prices.low;
  const double fall = low[0] - low[1];
  bool rising = fall <= 0 || fall <= high[1] - high[0];
  double stop = rising ? low[0] : high[0];
  double extreme = rising ? high[1] : low[1];
  double factor = step;
  for (std::size_t bar = 1; bar < prices.bars; ++bar) {
    // The stop stays outside this bar and the one before. As in TA-Lib, bar 0 does not count for that.
    const std::size_t before = std::max<std::size_t>(bar - 1, 1);
    const auto kept_outside = [&](double price) {
      return rising ? std::min({price, low[before], low[bar]}) : std::max({price, high[before], high[bar]});
    };
    if (rising ? low[bar] <= stop : high[bar] >= stop) {
      rising = !rising;
      stop = kept_outside(extreme);
      extreme = rising ? high[bar] : low[bar];
      factor = step;
    } else if (rising ? high[bar] > extreme : low[bar] < extreme) {
      extreme = rising ? high[bar] : low[bar];
      factor = std::min(factor + step, psar_limit);
    }
    lines.values[bar] = stop;
    lines.trend[bar] = rising ? Trend::up : Trend::down;
    stop = kept_outside(stop + rounded_product(factor, extreme - stop));
  }
}

void supertrend(Prices prices, std::size_t period, const Line& range, double width, Lines lines) {
  clear_until(period, prices.bars, lines);
  bool rising = true;
  double upper = 0;
  double lower = 0;
  for (std::size_t bar = period; bar < prices.bars; ++bar) {
    const double middle = rounded_product(prices.high[bar] + prices.low[bar], 0.5);
    const double reach = rounded_product(width, range[bar]);
    const bool first = bar == period;
    if (first) rising = prices.close[bar] >= middle;
    // A band only tightens, until a close has broken through it.
    if (first || middle + reach < upper || prices.close[bar - 1] > upper) upper = middle + reach;
    if (first || middle - reach > lower || prices.close[bar - 1] < lower) lower = middle - reach;
    rising = prices.close[bar] > (rising ? lower : upper);
    lines.values[bar] = rising ? lower : upper;
    lines.trend[bar] = rising ? Trend::up : Trend::down;
  }
}

}  // namespace

bool SerialIndicator::turns_to(std::size_t period) {
  const bool other = period_ != period;
  period_ = period;
  return other;
}

void SerialIndicator::compute(std::size_t variant, Lines lines) {
  switch (family_) {
    case Family::bollinger: {
      const std::size_t period = band_periods.at(variant / bollinger_widths.size());
      if (turns_to(period)) mean_and_deviation(prices_, period, middle_, spread_);
      return bands(middle_, spread_, bollinger_widths[variant % bollinger_widths.size()], lines);
    }
    case Family::donchian:
      return donchian(prices_, donchian_periods.at(variant), lines);
    case Family::keltner: {
      const std::size_t period = band_periods.at(variant / keltner_widths.size());
      if (spread_.empty()) atr(prices_, keltner_atr_period, spread_);
      if (turns_to(period)) ema(prices_, period, middle_);
      return bands(middle_, spread_, keltner_widths[variant % keltner_widths.size()], lines);
    }
    case Family::psar:
      return psar(prices_, psar_steps.at(variant), lines);
    case Family::supertrend: {
      const std::size_t period = supertrend_periods.at(variant / supertrend_widths.size());
      if (turns_to(period)) atr(prices_, period, spread_);
      return supertrend(prices_, period, spread_, supertrend_widths[variant % supertrend_widths.size()],
                        lines);
    }
  }
}

void compute_serially(Family family, Prices prices, Output output) {
  SerialIndicator indicator{family, prices};
  for (std::size_t variant = 0; variant < traits_of(family).variants; ++variant)
    indicator.compute(variant, output[variant]);
}

}  // namespace shakedown::indicators
