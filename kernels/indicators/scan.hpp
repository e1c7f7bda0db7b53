#pragma once

#include "kernels/indicators/portable.hpp"

// EMA and ATR as a scan. Both are y[t] = decay * y[t - 1] + u[t], so the value before a chunk is a weighted
// sum of what each earlier chunk would give if it began at zero.
namespace shakedown::indicators {

struct Chunks {
  std::size_t size;  // A multiple of batch_bars.
  std::size_t bars;

  constexpr std::size_t count() const { return (bars + size - 1) / size; }
  constexpr std::size_t begin(std::size_t chunk) const { return chunk * size; }
  constexpr std::size_t end(std::size_t chunk) const { return smaller(begin(chunk + 1), bars); }
};

// A moving average that begins as the plain mean of its first `period` inputs. Until then nothing decays.
struct Smoothing {
  bool of_true_range = false;  // Or else of the close.
  std::size_t first_bar = 0;
  double first_weight = 0;
  double weight = 0;
  std::size_t first_chunk = 0;  // The one that holds first_bar.
  double first_chunk_decay = 0;
  double chunk_decay = 0;
  std::size_t memory = 0;  // In chunks. Older ones weigh under 1e-30, far below fp64's rounding.

  static Smoothing ema(std::size_t period, Chunks chunks) {
    return with(false, period, 2.0 / static_cast<double>(period + 1), chunks);
  }
  static Smoothing atr(std::size_t period, Chunks chunks) {
    return with(true, period, 1.0 / static_cast<double>(period), chunks);
  }

  constexpr double decay_over(std::size_t chunk) const {
    return chunk > first_chunk ? chunk_decay : chunk == first_chunk ? first_chunk_decay : 1;
  }

 private:
  static Smoothing with(bool of_true_range, std::size_t period, double weight, Chunks chunks) {
    const auto decay = [&](std::size_t bars) { return std::pow(1 - weight, static_cast<double>(bars)); };
    // Bar 0 has no true range.
    const std::size_t first_bar = of_true_range ? period : period - 1;
    const std::size_t first_chunk = first_bar / chunks.size;
    return {of_true_range,
            first_bar,
            1.0 / static_cast<double>(period),
            weight,
            first_chunk,
            decay(chunks.begin(first_chunk + 1) - 1 - first_bar),
            decay(chunks.size),
            static_cast<std::size_t>(std::log(1e-30) / std::log(decay(chunks.size))) + 1};
  }
};

// Threads are numbered by chunk, then by smoothing, so that neighbours read the same prices.
template <std::size_t Count>
struct Scan {
  Prices prices;
  Chunks chunks;
  std::array<Smoothing, Count> smoothings;
  double* chunk_sums;  // One for each thread.

  constexpr std::size_t threads() const { return Count * chunks.count(); }

  // Carries `value` through a chunk, and writes each bar's to `line` unless that is null.
  SHAKEDOWN_DEVICE double walk(std::size_t which, std::size_t chunk, double value, double* line) const {
    const Smoothing smoothing = smoothings[which];
    const std::size_t begin = chunks.begin(chunk);
    double previous_close = prices.close[begin == 0 ? 0 : begin - 1];
    for_each_batch(prices, begin, chunks.end(chunk), [&](std::size_t bar, const PriceBatch& now) {
      Batch<double> values;
      SHAKEDOWN_UNROLL
      for (std::size_t at = 0; at < batch_bars; ++at) {
        const double range = bar + at == 0 ? 0 : true_range(now.high.at[at], now.low.at[at], previous_close);
        const double input = smoothing.of_true_range ? range : now.close.at[at];
        const bool begun = bar + at > smoothing.first_bar;
        value = (begun ? 1 - smoothing.weight : 1) * value +
                (begun ? smoothing.weight : smoothing.first_weight) * input;
        values.at[at] = value;
        previous_close = now.close.at[at];
      }
      if (line != nullptr) store_batch(line + bar, values);
    });
    return value;
  }

  // Needs the chunk sums.
  SHAKEDOWN_DEVICE double value_before(std::size_t which, std::size_t chunk) const {
    // All loads of a group are under way together.
    constexpr std::size_t group = 24;
    const Smoothing smoothing = smoothings[which];
    // Chunks before the first value do not decay, so they count as old only once that one does.
    const bool forgets = chunk > smoothing.first_chunk + smoothing.memory;
    double value = 0;
    for (std::size_t from = forgets ? chunk - smoothing.memory : 0; from < chunk; from += group) {
      std::array<double, group> sums;
      SHAKEDOWN_UNROLL
      for (std::size_t at = 0; at < group; ++at)
        sums[at] = from + at < chunk ? load_constant(chunk_sums + (from + at) * Count + which) : 0;
      SHAKEDOWN_UNROLL
      for (std::size_t at = 0; at < group; ++at)
        value = (from + at < chunk ? smoothing.decay_over(from + at) : 1) * value + sums[at];
    }
    return value;
  }
};

template <std::size_t Count>
struct SumChunks {
  Scan<Count> scan;

  SHAKEDOWN_DEVICE void operator()(std::size_t thread) const {
    scan.chunk_sums[thread] = scan.walk(thread % Count, thread / Count, 0, nullptr);
  }
};

template <std::size_t Count>
struct SmoothChunks {
  Scan<Count> scan;
  double* lines;  // One for each smoothing; meaningless before its first bar.

  SHAKEDOWN_DEVICE void operator()(std::size_t thread) const {
    const std::size_t which = thread % Count;
    const std::size_t chunk = thread / Count;
    scan.walk(which, chunk, scan.value_before(which, chunk), lines + which * scan.prices.bars);
  }
};

}  // namespace shakedown::indicators
