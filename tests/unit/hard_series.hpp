#pragma once

#include <cmath>
#include <string>
#include <utility>
#include <vector>

#include "suites/indicators/series.hpp"

namespace shakedown::indicators {

// Series on which a careless parallel algorithm parts from the serial one.
inline std::vector<std::pair<std::string, std::vector<Bar>>> hard_series(std::size_t count) {
  std::vector<std::pair<std::string, std::vector<Bar>>> all;
  const std::vector<Bar> walk = random_walk(count, 7);
  const auto add = [&](const char* name, const auto& make) {
    std::vector<Bar>& bars = all.emplace_back(name, walk).second;
    for (std::size_t index = 0; index < count; ++index) bars[index] = make(index, walk[index]);
  };
  const auto around = [](double price, double reach) { return Bar{price + reach, price - reach, price}; };
  const auto each_price = [](const auto& change) {
    return [change](std::size_t, Bar bar) {
      return Bar{change(bar.high), change(bar.low), change(bar.close)};
    };
  };
  add("constant", [&](std::size_t, Bar) { return around(100.1, 0); });
  add("zero", [&](std::size_t, Bar) { return around(0, 0); });
  add("rising", [&](std::size_t index, Bar) { return around(100 + 0.1 * static_cast<double>(index), 0.03); });
  add("falling", [&](std::size_t index, Bar) { return around(1e7 - static_cast<double>(index), 0.5); });
  // Supertrend turns on every bar only while the moves outgrow their own average.
  add("flipping", [&](std::size_t index, Bar) {
    const double move = std::pow(1.5, static_cast<double>(index % 1500) - 1440);
    return around(index % 2 == 0 ? move : -move, 0);
  });
  add("zigzag", [&](std::size_t index, Bar) { return around(index % 2 == 0 ? 110 : 90, 1); });
  add("near 1e9", each_price([](double price) { return 1e9 + price * 1e-4; }));
  add("through zero", each_price([](double price) { return price - 100; }));
  add("coarse ticks", each_price([](double price) { return std::round(price * 10) / 10; }));
  add("long halts", [&](std::size_t index, Bar bar) { return index % 900 < 600 ? bar : around(97.3, 0); });
  add("spikes", [&](std::size_t index, Bar bar) { return index % 500 == 250 ? around(1e6, 1) : bar; });
  add("stray closes", [&](std::size_t index, Bar bar) {
    return Bar{bar.high, bar.low, bar.close + (index % 2 == 0 ? 0.5 : -0.5)};
  });
  return all;
}

}  // namespace shakedown::indicators
