#pragma once

#include "kernels/indicators/speculation.hpp"
#include "kernels/indicators/windows.hpp"

// The passes of each family. An executor runs them one after the other, and offers
//   each(count, pass)                 pass(thread) for every thread below `count`, in any order;
//   repair(variants, segments, pass)  the rounds that RepairChunks describes.
namespace shakedown::indicators {

inline constexpr std::size_t most_segments = 256;

// How time is cut up. It changes the speed, and no value of an exact family.
struct Chunking {
  std::size_t chunk_bars;  // A multiple of batch_bars.
  std::size_t warm_up_chunks = 0;
  std::size_t segments = most_segments;
};

// Tuned on Hopper with random walks and real prices. Few joints outlast a warm-up of 320 bars.
constexpr Chunking chunking_of(Family family) {
  return traits_of(family).follows_trend ? Chunking{64, 5} : Chunking{32};
}

// Deals out one block of scratch memory. Given none, it only counts.
class Scratch {
 public:
  explicit Scratch(void* block) : block_{static_cast<std::byte*>(block)} {}

  template <typename T>
  T* take(std::size_t count) {
    constexpr std::size_t alignment = 256;
    T* taken = block_ == nullptr ? nullptr : reinterpret_cast<T*>(block_ + used_);
    used_ += (count * sizeof(T) + alignment - 1) / alignment * alignment;
    return taken;
  }
  std::size_t used() const { return used_; }

 private:
  std::byte* block_;
  std::size_t used_ = 0;
};

// Each EMA serves four variants, and the one ATR all of them.
struct KeltnerBars {
  static constexpr std::size_t smoothings = band_periods.size() + 1;

  const double* lines;  // The EMAs, then the ATR.
  std::size_t bars;
  Output output;

  SHAKEDOWN_DEVICE void operator()(std::size_t bar) const {
    constexpr auto periods = band_periods;
    constexpr auto widths = keltner_widths;
    const double atr = load_constant(lines + periods.size() * bars + bar);
    SHAKEDOWN_UNROLL
    for (std::size_t index = 0; index < periods.size(); ++index) {
      const double ema = load_constant(lines + index * bars + bar);
      const bool has_middle = bar + 1 >= periods[index];
      const bool has_bands = has_middle && bar >= keltner_atr_period;
      SHAKEDOWN_UNROLL
      for (std::size_t width = 0; width < widths.size(); ++width) {
        const double reach = widths[width] * atr;
        write_bands(output[index * widths.size() + width], bars, bar, has_bands ? ema + reach : no_value,
                    has_middle ? ema : no_value, has_bands ? ema - reach : no_value);
      }
    }
  }
};

template <typename Executor>
class Passes {
 public:
  Passes(Executor& executor, Prices prices, Output output, Scratch& scratch, Chunking chunking)
      : executor_{executor},
        prices_{prices},
        output_{output},
        scratch_{scratch},
        chunking_{chunking},
        chunks_{chunking.chunk_bars, prices.bars} {}

  void run(Family family) {
    switch (family) {
      case Family::bollinger:
        return executor_.each(prices_.bars, BollingerBars{prices_, output_});
      case Family::donchian:
        return executor_.each(prices_.bars, DonchianBars{prices_, output_});
      case Family::keltner:
        return keltner();
      case Family::psar:
        return speculate(Psar{prices_});
      case Family::supertrend:
        return supertrend();
    }
  }

 private:
  template <std::size_t Count>
  Scan<Count> sum_chunks(const std::array<Smoothing, Count>& smoothings) {
    const Scan<Count> scan{prices_, chunks_, smoothings, scratch_.take<double>(Count * chunks_.count())};
    executor_.each(scan.threads(), SumChunks<Count>{scan});
    return scan;
  }

  void keltner() {
    constexpr std::size_t count = KeltnerBars::smoothings;
    std::array<Smoothing, count> smoothings;
    for (std::size_t index = 0; index < band_periods.size(); ++index)
      smoothings[index] = Smoothing::ema(band_periods[index], chunks_);
    smoothings.back() = Smoothing::atr(keltner_atr_period, chunks_);
    const Scan<count> scan = sum_chunks(smoothings);
    auto* lines = scratch_.take<double>(count * prices_.bars);
    executor_.each(scan.threads(), SmoothChunks<count>{scan, lines});
    executor_.each(prices_.bars, KeltnerBars{lines, prices_.bars, output_});
  }

  void supertrend() {
    std::array<Smoothing, supertrend_periods.size()> smoothings;
    for (std::size_t index = 0; index < smoothings.size(); ++index)
      smoothings[index] = Smoothing::atr(supertrend_periods[index], chunks_);
    speculate(Supertrend{sum_chunks(smoothings)});
  }

  template <typename Indicator>
  void speculate(const Indicator& indicator) {
    using Work = Speculation<Indicator>;
    const std::size_t threads = Indicator::variants * chunks_.count();
    const Work work{indicator,
                    prices_,
                    output_,
                    chunks_,
                    chunking_.warm_up_chunks,
                    chunking_.segments,
                    scratch_.take<typename Work::Ends>(threads),
                    scratch_.take<typename Work::Segment>(Indicator::variants * chunking_.segments)};
    executor_.each(threads, GuessChunks<Indicator>{work});
    executor_.repair(Indicator::variants, chunking_.segments, RepairChunks<Indicator>{work});
  }

  Executor& executor_;
  Prices prices_;
  Output output_;
  Scratch& scratch_;
  Chunking chunking_;
  Chunks chunks_;
};

// All that one call needs. The three blocks are aligned to 16 bytes, and `bars` to bar_alignment.
struct Job {
  Family family;
  std::size_t bars;
  Chunking chunking;
  const double* prices = nullptr;
  void* output = nullptr;
  void* scratch = nullptr;
};

// Returns how many bytes of scratch memory that took.
template <typename Executor>
std::size_t run_passes(Executor& executor, const Job& job) {
  Scratch scratch{job.scratch};
  const bool dry_run = job.prices == nullptr;
  const Prices prices =
      dry_run ? Prices{nullptr, nullptr, nullptr, job.bars} : Prices::in(job.prices, job.bars);
  const Output output{job.family, job.output, dry_run ? 0 : job.bars};
  Passes<Executor>{executor, prices, output, scratch, job.chunking}.run(job.family);
  return scratch.used();
}

struct IdleExecutor {
  template <typename Pass>
  void each(std::size_t /*count*/, const Pass& /*pass*/) {}
  template <typename Pass>
  void repair(std::size_t /*variants*/, std::size_t /*segments*/, const Pass& /*pass*/) {}
};

inline std::size_t scratch_bytes(Family family, std::size_t bars, Chunking chunking) {
  IdleExecutor idle;
  return run_passes(idle, Job{family, bars, chunking});
}

}  // namespace shakedown::indicators
