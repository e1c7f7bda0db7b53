#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>

// The indicators' parameters and memory layout, which the GPU and the CPU share. See docs/indicators.md.
namespace shakedown::indicators {

enum class Family { bollinger, donchian, keltner, psar, supertrend };
inline constexpr std::array families{Family::bollinger, Family::donchian, Family::keltner, Family::psar,
                                     Family::supertrend};

// Periods ascend. Variants are numbered by period, then by width.
inline constexpr std::array<std::size_t, 9> band_periods{10, 14, 20, 26, 30, 40, 50, 100, 200};
inline constexpr std::array bollinger_widths{1.5, 2.0, 2.5, 3.0};
inline constexpr std::array<std::size_t, 10> donchian_periods{10, 14, 20, 26, 30, 40, 50, 55, 100, 200};
inline constexpr std::array keltner_widths{1.0, 1.5, 2.0, 2.5};
inline constexpr std::size_t keltner_atr_period = 10;
inline constexpr std::array psar_steps{0.01, 0.02, 0.03};
inline constexpr double psar_limit = 0.2;
inline constexpr std::array<std::size_t, 4> supertrend_periods{7, 10, 14, 20};
inline constexpr std::array supertrend_widths{2.0, 3.0, 4.0};

struct Traits {
  const char* name;
  std::size_t variants;
  // One line and a trend, or else an upper, a middle and a lower line.
  bool follows_trend;
  // Whether the parallel algorithm rounds exactly as the serial one does.
  bool exact;

  constexpr std::size_t lines() const { return follows_trend ? 1 : 3; }
};

constexpr Traits traits_of(Family family) {
  constexpr std::array<Traits, families.size()> all{{
      {"bollinger", band_periods.size() * bollinger_widths.size(), false, false},
      {"donchian", donchian_periods.size(), false, true},
      {"keltner", band_periods.size() * keltner_widths.size(), false, false},
      {"psar", psar_steps.size(), true, true},
      {"supertrend", supertrend_periods.size() * supertrend_widths.size(), true, true},
  }};
  return all[static_cast<std::size_t>(family)];
}

// What a line holds before its first value.
inline constexpr double no_value = std::numeric_limits<double>::quiet_NaN();
enum class Trend : std::int8_t { down = -1, none = 0, up = 1 };

// Series are padded to a multiple of this, so that every line is aligned and no kernel has a ragged end.
// No indicator looks ahead, so the padding changes no real bar's value.
inline constexpr std::size_t bar_alignment = 32;

struct Prices {
  const double* high;
  const double* low;
  const double* close;
  std::size_t bars;

  // The three columns of one block of memory.
  static constexpr Prices in(const double* block, std::size_t bars) {
    return {block, block + bars, block + 2 * bars, bars};
  }
};

// One variant's output.
struct Lines {
  double* values;  // Line after line, the upper first.
  Trend* trend;    // Null unless the family follows a trend.
};

// A family's output in one block of memory: the lines of every variant, then their trends.
class Output {
 public:
  Output(Family family, void* block, std::size_t bars)
      : values_{static_cast<double*>(block)}, variant_size_{traits_of(family).lines() * bars} {
    if (traits_of(family).follows_trend)
      trends_ = reinterpret_cast<Trend*>(values_ + traits_of(family).variants * variant_size_);
  }
  static constexpr std::size_t bytes(Family family, std::size_t bars) {
    const Traits traits = traits_of(family);
    return traits.variants * bars * (traits.lines() * sizeof(double) + (traits.follows_trend ? 1 : 0));
  }
  constexpr Lines operator[](std::size_t variant) const {
    return {values_ + variant * variant_size_,
            trends_ == nullptr ? nullptr : trends_ + variant * variant_size_};
  }

 private:
  double* values_;
  Trend* trends_ = nullptr;
  std::size_t variant_size_;
};

}  // namespace shakedown::indicators
