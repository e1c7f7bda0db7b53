#pragma once

#include "kernels/indicators/machines.hpp"

// Runs a state machine in parallel along time. These machines soon forget their past, so each chunk starts
// from a guess some way before its first bar. The first chunk is right, and so is any chunk that enters in
// the state in which a right one left. Chunks that do not are run again: a bad guess costs only time.
namespace shakedown::indicators {

template <typename Indicator>
struct Speculation {
  using Machine = typename Indicator::Machine;
  using State = typename Machine::State;

  struct Ends {
    State entry;
    State exit;
  };
  // A run of chunks that one thread repairs.
  struct Segment {
    State incoming;  // A copy, since the segment before may be repaired at the same time.
    bool broken;
  };

  Indicator indicator;
  Prices prices;
  Output output;
  Chunks chunks;
  std::size_t warm_up_chunks;
  std::size_t segment_count;
  Ends* ends;         // By variant, then by chunk.
  Segment* segments;  // By variant, then by segment.

  // Carries `state` from bar `begin` to bar `end`, and if asked writes their output.
  template <bool Writes>
  SHAKEDOWN_DEVICE State advance(std::size_t variant, State state, std::size_t begin, std::size_t end) const {
    const Machine machine = indicator.machine(variant);
    const Lines lines = output[variant];
    const std::size_t first = machine.first_bar();
    std::size_t bar = begin;
    for (; bar < end && (bar <= first || bar % batch_bars != 0); ++bar) {
      Point point{no_value, Trend::none};
      if (bar == first) point = machine.start(state);
      if (bar > first) point = machine.step(state, prices.high[bar], prices.low[bar], prices.close[bar]);
      if (Writes) {
        lines.values[bar] = point.value;
        lines.trend[bar] = point.trend;
      }
    }
    if (bar == end) return state;

    for_each_batch(prices, bar, end, [&](std::size_t from, const PriceBatch& now) {
      Batch<double> values;
      Batch<Trend> trends;
      SHAKEDOWN_UNROLL
      for (std::size_t at = 0; at < batch_bars; ++at) {
        const Point point = machine.step(state, now.high.at[at], now.low.at[at], now.close.at[at]);
        values.at[at] = point.value;
        trends.at[at] = point.trend;
      }
      if (Writes) {
        store_batch(lines.values + from, values);
        store_batch(lines.trend + from, trends);
      }
    });
    return state;
  }

  SHAKEDOWN_DEVICE State run_chunk(std::size_t variant, std::size_t chunk, State entry) const {
    const State exit = advance<true>(variant, entry, chunks.begin(chunk), chunks.end(chunk));
    ends[variant * chunks.count() + chunk] = {entry, exit};
    return exit;
  }
};

// Threads are numbered by chunk, then by variant, so that neighbours read the same prices.
template <typename Indicator>
struct GuessChunks {
  Speculation<Indicator> work;

  SHAKEDOWN_DEVICE void operator()(std::size_t thread) const {
    const std::size_t variant = thread % Indicator::variants;
    const std::size_t chunk = thread / Indicator::variants;
    const auto machine = work.indicator.machine(variant);
    const std::size_t from_chunk = chunk - smaller(chunk, work.warm_up_chunks);
    const std::size_t from = work.chunks.begin(from_chunk);
    // Until its first bar a machine has no state, so there is nothing to guess.
    typename Speculation<Indicator>::State state{};
    if (from > machine.first_bar()) state = machine.guess(from_chunk, from);
    state = work.template advance<false>(variant, state, from, work.chunks.begin(chunk));
    work.run_chunk(variant, chunk, state);
  }
};

// For each variant, all segments inspect and then all mend, in rounds, until none is broken. A round always
// settles the first broken segment, so `segment_count` rounds are enough for any series.
template <typename Indicator>
struct RepairChunks {
  Speculation<Indicator> work;

  // Whether any chunk of the segment enters in another state than the one before it left.
  SHAKEDOWN_DEVICE bool inspect(std::size_t variant, std::size_t segment) const {
    const auto* ends = work.ends + variant * work.chunks.count();
    const Span span = span_of(segment);
    bool broken = false;
    for (std::size_t chunk = span.begin; chunk < span.end; ++chunk) {
      const auto entry = ends[chunk].entry;
      const auto before = ends[chunk - 1].exit;
      broken |= !(entry == before);
    }
    work.segments[variant * work.segment_count + segment] = {ends[span.begin - 1].exit, broken};
    return broken;
  }

  SHAKEDOWN_DEVICE void mend(std::size_t variant, std::size_t segment, std::size_t round) const {
    const auto* own = work.segments + variant * work.segment_count + segment;
    if (!own->broken) return;
    // Where a series never forgets, mending behind a broken segment is wasted, and slows the one that counts.
    constexpr std::size_t hopeful_rounds = 2;
    if (round >= hopeful_rounds && segment > 0 && (own - 1)->broken) return;

    const auto* ends = work.ends + variant * work.chunks.count();
    const Span span = span_of(segment);
    auto state = own->incoming;
    for (std::size_t chunk = span.begin; chunk < span.end; ++chunk) {
      const auto recorded = ends[chunk];
      state = recorded.entry == state ? recorded.exit : work.run_chunk(variant, chunk, state);
    }
  }

 private:
  struct Span {
    std::size_t begin;
    std::size_t end;
  };
  // Chunk 0 needs no check, and belongs to no segment.
  constexpr Span span_of(std::size_t segment) const {
    const std::size_t count = work.chunks.count();
    const std::size_t length = (count - 1 + work.segment_count - 1) / work.segment_count;
    return {smaller(1 + segment * length, count), smaller(1 + (segment + 1) * length, count)};
  }
};

}  // namespace shakedown::indicators
