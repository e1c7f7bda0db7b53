#include "suites/indicators/check.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "core/error.hpp"
#include "suites/indicators/serial.hpp"

namespace shakedown::indicators {
namespace {

std::string describe(Family family, std::size_t variant) {
  const auto with_width = [&](const auto& periods, const auto& widths) {
    return fmt::format("{}, {}", periods.at(variant / widths.size()), widths[variant % widths.size()]);
  };
  const std::string parameters = family == Family::bollinger  ? with_width(band_periods, bollinger_widths)
                                 : family == Family::keltner  ? with_width(band_periods, keltner_widths)
                                 : family == Family::donchian ? std::to_string(donchian_periods.at(variant))
                                 : family == Family::psar
                                     ? fmt::format("{}, {}", psar_steps.at(variant), psar_limit)
                                     : with_width(supertrend_periods, supertrend_widths);
  return fmt::format("{}({})", traits_of(family).name, parameters);
}

const char* name_of_line(const Traits& traits, std::size_t line) {
  return traits.follows_trend ? "value" : std::array{"upper line", "middle line", "lower line"}.at(line);
}

struct Margin {
  double relative = 0;
  double absolute = 0;

  bool admits(double actual, double expected) const {
    if (std::abs(actual - expected) <= std::max(relative * std::abs(expected), absolute)) return true;
    return std::bit_cast<std::uint64_t>(actual) == std::bit_cast<std::uint64_t>(expected);
  }
};

Margin margin_for(const Traits& traits, const Series& series) {
  if (traits.exact) return {};
  // A band that passes through zero keeps the rounding error of the prices that it came from.
  double largest = 0;
  for (const double price : series.block()) largest = std::max(largest, std::abs(price));
  return {.relative = 1e-9, .absolute = 1e-13 * largest};
}

}  // namespace

void check_against_serial(Family family, const Series& series, Output output) {
  const Traits traits = traits_of(family);
  const Margin margin = margin_for(traits, series);
  const std::size_t bars = series.prices().bars;
  // One variant at a time, which stays in the cache.
  std::vector<double> values(traits.lines() * bars);
  std::vector<Trend> trend(traits.follows_trend ? bars : 0);
  SerialIndicator serial{family, series.prices()};

  std::size_t wrong = 0;
  std::string first;
  for (std::size_t variant = 0; variant < traits.variants; ++variant) {
    serial.compute(variant, {values.data(), trend.data()});
    const auto note = [&](const char* what, std::size_t bar, double actual, double expected) {
      if (wrong++ > 0) return;
      first = fmt::format("the {} of {} at bar {} is {}, where the CPU has {}", what,
                          describe(family, variant), bar, actual, expected);
    };
    const Lines actual = output[variant];
    const bool identical = std::memcmp(actual.values, values.data(), values.size() * sizeof(double)) == 0;
    for (std::size_t at = 0; at < values.size() && !identical; ++at) {
      if (!margin.admits(actual.values[at], values[at])) [[unlikely]]
        note(name_of_line(traits, at / bars), at % bars, actual.values[at], values[at]);
    }
    for (std::size_t bar = 0; bar < trend.size(); ++bar) {
      if (actual.trend[bar] != trend[bar]) [[unlikely]]
        note("trend", bar, static_cast<int>(actual.trend[bar]), static_cast<int>(trend[bar]));
    }
  }
  if (wrong > 0) {
    throw WrongData{fmt::format("{}; {} of {} outputs differ", first, wrong,
                                traits.variants * (values.size() + trend.size()))};
  }
}

double checksum(Family family, const Series& series, Output output) {
  double total = 0;
  for (std::size_t variant = 0; variant < traits_of(family).variants; ++variant) {
    double sum = 0;
    for (const double value : std::span{output[variant].values, series.real_bars()}) {
      if (std::isfinite(value)) sum += value;
    }
    total += sum;
  }
  return total;
}

std::uint64_t fingerprint(const void* block, std::size_t bytes) {
  // Each step is one to one, so no single change cancels. Four lanes keep up with memory.
  const auto mix = [](std::uint64_t state, std::uint64_t word) {
    return std::rotl((state ^ word) * 0x9e3779b97f4a7c15, 29);
  };
  std::array<std::uint64_t, 4> lanes{};
  for (std::size_t at = 0; at < bytes; at += sizeof lanes) {
    std::array<std::uint64_t, 4> words{};
    std::memcpy(words.data(), static_cast<const std::byte*>(block) + at, sizeof words);
    for (std::size_t lane = 0; lane < lanes.size(); ++lane) lanes[lane] = mix(lanes[lane], words[lane]);
  }
  std::uint64_t all = 0;
  for (const std::uint64_t lane : lanes) all = mix(all, lane);
  return all;
}

}  // namespace shakedown::indicators
