#pragma once

#include "kernels/indicators/scan.hpp"

// Parabolic SAR and Supertrend as state machines for speculation.hpp. Each has
//   first_bar()        the first bar with a value,
//   start(state)       which sets the true state after that bar,
//   guess(chunk, bar)  a plausible state before a later chunk, which begins at `bar`,
//   step(state, high, low, close).
// They round exactly as the serial code does, and select rather than branch, since a warp's threads differ.
namespace shakedown::indicators {

struct Point {
  double value;
  Trend trend;
};

struct PsarMachine {
  struct State {
    double stop;
    double extreme;
    double factor;
    double previous_high;
    double previous_low;
    bool rising;

    // The previous bar is the same in any two states at one place.
    constexpr bool operator==(const State& other) const {
      return stop == other.stop && extreme == other.extreme && factor == other.factor &&
             rising == other.rising;
    }
  };

  Prices prices;
  double increment;

  constexpr std::size_t first_bar() const { return 1; }

  SHAKEDOWN_DEVICE Point start(State& state) const {
    const double high = prices.high[1];
    const double low = prices.low[1];
    const double fall = prices.low[0] - low;
    const bool rising = fall <= 0 || fall <= high - prices.high[0];
    state = {rising ? prices.low[0] : prices.high[0], rising ? high : low, increment, high, low, rising};
    return step(state, high, low, 0);
  }

  SHAKEDOWN_DEVICE State guess(std::size_t /*chunk*/, std::size_t bar) const {
    const double high = prices.high[bar - 1];
    const double low = prices.low[bar - 1];
    // A flat series reverses on every bar and never forgets its phase. Before an even bar it is falling.
    return {high, low, increment, high, low, false};
  }

  SHAKEDOWN_DEVICE Point step(State& state, double high, double low, double /*close*/) const {
    const double ceiling = larger(state.previous_high, high);
    const double floor = smaller(state.previous_low, low);
    const bool rising = state.rising ? low > state.stop : high >= state.stop;
    const bool reversed = rising != state.rising;
    const double restart = state.rising ? larger(state.extreme, ceiling) : smaller(state.extreme, floor);
    const bool beyond = state.rising ? high > state.extreme : low < state.extreme;
    const double faster = smaller(state.factor + increment, psar_limit);

    const double stop = reversed ? restart : state.stop;
    const double extreme = reversed || beyond ? (rising ? high : low) : state.extreme;
    const double factor = reversed ? increment : beyond ? faster : state.factor;
    const double next = stop + rounded_product(factor, extreme - stop);
    state = {rising ? smaller(next, floor) : larger(next, ceiling), extreme, factor, high, low, rising};
    return {stop, rising ? Trend::up : Trend::down};
  }
};

struct Psar {
  using Machine = PsarMachine;
  static constexpr std::size_t variants = psar_steps.size();

  Prices prices;
  std::array<double, variants> steps = psar_steps;

  SHAKEDOWN_DEVICE Machine machine(std::size_t variant) const { return {prices, steps[variant]}; }
};

using AtrScan = Scan<supertrend_periods.size()>;

// A scan's ATR is off in its last bits, which would turn the trend wherever a close touches a band. So the
// ATR is part of the checked state, and the scan only guesses it.
struct SupertrendMachine {
  struct State {
    double atr;
    double upper;
    double lower;
    double previous_close;
    bool rising;

    constexpr bool operator==(const State& other) const {
      return atr == other.atr && upper == other.upper && lower == other.lower && rising == other.rising;
    }
  };

  const AtrScan& scan;
  std::size_t which;
  double weight;
  double width;

  constexpr std::size_t first_bar() const { return scan.smoothings[which].first_bar; }

  SHAKEDOWN_DEVICE Point start(State& state) const {
    const Prices& prices = scan.prices;
    const std::size_t period = first_bar();
    double sum = 0;
    for (std::size_t bar = 1; bar <= period; ++bar)
      sum += true_range(prices.high[bar], prices.low[bar], prices.close[bar - 1]);
    state = fresh(period, sum / static_cast<double>(period));
    return settle(state, state.previous_close);
  }

  SHAKEDOWN_DEVICE State guess(std::size_t chunk, std::size_t bar) const {
    return fresh(bar - 1, scan.value_before(which, chunk));
  }

  SHAKEDOWN_DEVICE Point step(State& state, double high, double low, double close) const {
    state.atr += rounded_product(true_range(high, low, state.previous_close) - state.atr, weight);
    const double middle = rounded_product(high + low, 0.5);
    const double reach = rounded_product(width, state.atr);
    const double upper = middle + reach;
    const double lower = middle - reach;
    state.upper = upper < state.upper || state.previous_close > state.upper ? upper : state.upper;
    state.lower = lower > state.lower || state.previous_close < state.lower ? lower : state.lower;
    return settle(state, close);
  }

 private:
  SHAKEDOWN_DEVICE State fresh(std::size_t bar, double atr) const {
    const double middle = rounded_product(scan.prices.high[bar] + scan.prices.low[bar], 0.5);
    const double reach = rounded_product(width, atr);
    const double close = scan.prices.close[bar];
    return {atr, middle + reach, middle - reach, close, close >= middle};
  }

  SHAKEDOWN_DEVICE static Point settle(State& state, double close) {
    state.rising = close > (state.rising ? state.lower : state.upper);
    state.previous_close = close;
    return {state.rising ? state.lower : state.upper, state.rising ? Trend::up : Trend::down};
  }
};

struct Supertrend {
  using Machine = SupertrendMachine;
  static constexpr std::size_t variants = traits_of(Family::supertrend).variants;

  AtrScan scan;
  std::array<double, supertrend_widths.size()> widths = supertrend_widths;

  SHAKEDOWN_DEVICE Machine machine(std::size_t variant) const {
    const std::size_t which = variant / widths.size();
    return {scan, which, scan.smoothings[which].weight, widths[variant % widths.size()]};
  }
};

}  // namespace shakedown::indicators
