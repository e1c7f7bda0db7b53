#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>

#include "kernels/host_or_device.hpp"
#include "kernels/random_values.hpp"
#include "kernels/screen_types.hpp"

// The screen's operands, and the work that a thread does alone. It compiles as device code and as plain C++,
// so that the host can follow it.
//
// Each step takes fresh operands and each result goes into the digest at once, so no later rounding, overflow
// or NaN can absorb a wrong bit. No product feeds a sum, so no compiler can fuse the two.
namespace shakedown::screen {

using Word = std::uint32_t;
using LongWord = std::uint64_t;

template <typename To, typename From>
SHAKEDOWN_DEVICE To bits_as(From from) {
  static_assert(sizeof(To) == sizeof(From));
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

constexpr Word rotate(Word word, Word by) { return word << (by & 31U) | word >> (-by & 31U); }

constexpr Word scramble(Word word) {
  word = (word ^ word >> 16U) * 0x7feb352dU;
  return word ^ word >> 15U;
}

class Random {
 public:
  constexpr Random(const Work& work, Unit unit, unsigned stream)
      : state_{static_cast<Word>(
            kernels::random_word(work.seed, static_cast<LongWord>(unit) << 32U | stream))} {}

  constexpr Word word() { return scramble(state_ += 0x9e3779b9U); }
  constexpr LongWord long_word() {
    const LongWord high = word();
    return high << 32U | word();
  }

 private:
  Word state_;
};

// One thread's part in one unit's work.
class Lane {
 public:
  constexpr Lane(const Work& work, Unit unit, unsigned thread, bool flips = false)
      : random{work, unit, thread}, thread_{thread}, flipped_step_{flips ? work.steps / 2 : work.steps} {}

  // One-to-one in the digest and in the result, so a single wrong result always shows.
  constexpr void fold(Word result) { digest_ = rotate(digest_ ^ result, 13) * 0x85ebca6bU; }
  constexpr void fold(LongWord result) {
    fold(static_cast<Word>(result));
    fold(static_cast<Word>(result >> 32U));
  }
  // The bit that the test hook inverts at this step; almost always none.
  constexpr Word flip(unsigned step) const { return step == flipped_step_ ? 1 : 0; }
  // A block's digest is the sum of these.
  constexpr LongWord share() const { return kernels::random_word(digest_, thread_); }

  Random random;

 private:
  unsigned thread_;
  unsigned flipped_step_;
  Word digest_ = 0;
};

// These take the sign and the mantissa from `bits`, and a biased exponent.
SHAKEDOWN_DEVICE float make_float(Word bits, Word exponent) {
  return bits_as<float>((bits & 0x807fffffU) | exponent << 23U);
}
SHAKEDOWN_DEVICE double make_double(LongWord bits, LongWord exponent) {
  return bits_as<double>((bits & 0x800fffffffffffffU) | exponent << 52U);
}

constexpr Word less_or_zero(Word from, Word amount) { return from > amount ? from - amount : 0; }

SHAKEDOWN_DEVICE Word count_ones(Word word) {
#ifdef __CUDACC__
  return __popc(word);
#else
  return static_cast<Word>(__builtin_popcount(word));
#endif
}

SHAKEDOWN_DEVICE void integer_work(const Work& work, Lane& lane) {
  for (unsigned step = 0; step < work.steps; ++step) {
    const Word a = lane.random.word();
    const Word b = lane.random.word();
    const Word c = lane.random.word();
    const Word small = b >> (c & 31U);
    const LongWord wide = LongWord{a} << 32U | c;
    lane.fold((a * b + c) ^ lane.flip(step));
    lane.fold(LongWord{a} * small + wide);
    lane.fold(wide - (LongWord{b} << (a & 63U)));
    lane.fold(a + small - c);
    lane.fold((a & b) | (~a & c));
    lane.fold(rotate(a, b) + count_ones(small));
    lane.fold(static_cast<Word>(static_cast<std::int32_t>(a) >> (b & 31U)));
    lane.fold(a < c ? a : c);
  }
}

// Products run from subnormal to 2^112. Each addend is of a size with the other, so that both count.
SHAKEDOWN_DEVICE void fp32_work(const Work& work, Lane& lane) {
  for (unsigned step = 0; step < work.steps; ++step) {
    const Word sizes = lane.random.word();
    const Word of_a = 55 + (sizes & 127U);
    const Word of_b = 55 + (sizes >> 8U & 127U);
    const float a = make_float(lane.random.word(), of_a);
    const float b = make_float(lane.random.word(), of_b);
    const float c = make_float(lane.random.word(), less_or_zero(of_a + of_b + (sizes >> 16U & 15U), 127 + 8));
    const float d = make_float(lane.random.word(), of_a - 8 + (sizes >> 24U & 15U));
    lane.fold(bits_as<Word>(fmaf(a, b, c)) ^ lane.flip(step));
    lane.fold(bits_as<Word>(b * d));
    lane.fold(bits_as<Word>(a + d));
  }
}

// Likewise, from subnormal to 2^990.
SHAKEDOWN_DEVICE void fp64_work(const Work& work, Lane& lane) {
  for (unsigned step = 0; step < work.steps; ++step) {
    const Word sizes = lane.random.word();
    const Word of_a = 490 + (sizes & 1023U);
    const Word of_b = 490 + (sizes >> 10U & 1023U);
    const double a = make_double(lane.random.long_word(), of_a);
    const double b = make_double(lane.random.long_word(), of_b);
    const double c =
        make_double(lane.random.long_word(), less_or_zero(of_a + of_b + (sizes >> 20U & 31U), 1023 + 16));
    const double d = make_double(lane.random.long_word(), of_a - 16 + (sizes >> 25U & 31U));
    lane.fold(bits_as<LongWord>(fma(a, b, c)) ^ lane.flip(step));
    lane.fold(bits_as<LongWord>(b * d));
    lane.fold(bits_as<LongWord>(a + d));
  }
}

// What the special function unit does exactly: conversions, and the first guesses of division and roots.
SHAKEDOWN_DEVICE void exact_special_step(Lane& lane, unsigned step) {
  const Word sizes = lane.random.word();
  const float a = make_float(lane.random.word(), 64 + (sizes & 127U));
  const float b = make_float(lane.random.word(), 72 + (sizes >> 8U & 111U));
  const float whole = make_float(lane.random.word(), 126 + (sizes >> 16U & 31U));
  lane.fold(bits_as<Word>(a / b) ^ lane.flip(step));
  lane.fold(bits_as<Word>(sqrtf(fabsf(a))));
  lane.fold(static_cast<Word>(static_cast<std::int32_t>(whole)));
  lane.fold(
      bits_as<Word>(static_cast<float>(make_double(lane.random.long_word(), 960 + (sizes >> 24U & 127U)))));
}

// The rest of a thread's 255 registers hold this loop's own state.
inline constexpr unsigned held_registers = 224;
// These two units do many operations at a time.
constexpr bool starts_a_pass(const Work& work, unsigned step, unsigned period) {
  return step % (work.exact ? 4 : period) == 0;
}

// Each pass rewrites every register in a way that can be undone, so a wrong bit lasts until the end.
SHAKEDOWN_DEVICE void register_work(const Work& work, Lane& lane) {
  Word held[held_registers];
  SHAKEDOWN_UNROLL
  for (unsigned at = 0; at < held_registers; ++at) held[at] = lane.random.word();
  for (unsigned step = 0; step < work.steps; ++step) {
    held[0] ^= lane.flip(step);
    if (!starts_a_pass(work, step, 8)) continue;
    SHAKEDOWN_UNROLL
    for (unsigned at = 0; at < held_registers; ++at)
      held[at] = rotate(held[at], 7) + held[(at + 1) % held_registers];
  }
  SHAKEDOWN_UNROLL
  for (unsigned at = 0; at < held_registers; ++at) lane.fold(held[at]);
}

// Shared memory is written whole, and read by other threads. Every second pass inverts the one before.
constexpr unsigned shared_passes(const Work& work) { return 2 + work.steps / 128 * 2; }
constexpr Word shared_word(const Work& work, unsigned pass, unsigned index) {
  const Word word = scramble((index + (pass / 2 << 16U)) * 0x9e3779b9U + static_cast<Word>(work.seed));
  return pass % 2 == 0 ? word : ~word;
}

// Atomics in shared memory, and in the L2 cache. Each kind has slots of its own, so their order is no matter.
struct AtomicSlots {
  Word sums[block_threads];
  Word parities[block_threads];
  Word swapped_sums[block_threads];
};
struct AtomicOperand {
  Word value;
  unsigned slot;
};
constexpr unsigned atomic_steps(const Work& work) { return work.exact ? work.steps : work.steps / 16 + 1; }
constexpr AtomicOperand next_atomic_operand(Lane& lane) {
  const Word value = lane.random.word();
  return {value, lane.random.word() % block_threads};
}

// A floating-point input of the tensor cores, packed into 32-bit words.
struct Format {
  Word bits;
  Word mantissa_bits;  // As stored.
  Word bias;
  Word lowest_exponent;  // Biased. Between these, no sum of products overflows.
  Word highest_exponent;
  Word exact_bits;  // With so much mantissa, a sum of products of two sizes needs no rounding.
};

constexpr Format format_of(Unit unit) {
  switch (unit) {
    case Unit::tensor_fp16:
      return {16, 10, 15, 0, 30, 6};
    case Unit::tensor_bf16:
      return {16, 7, 127, 70, 184, 6};
    case Unit::tensor_fp8:  // E4M3. Its tensor cores keep only 14 bits while adding.
      return {8, 3, 7, 0, 14, 1};
    default:
      return {32, 23, 127, 70, 184, 6};
  }
}

// A thread's share of the operands of one warp's m16n8 product, in the order that `mma` takes them.
struct Fragments {
  Word a[4];
  Word b[2];
  Word c[4];
};

// The elements of one matrix lie close enough together for each to count in the sum. Their common scale, and
// how close they lie, change with each step.
template <Unit unit>
class TensorOperands {
 public:
  // Hopper multiplies fp8 four warps at a time, with one right factor for all.
  constexpr TensorOperands(const Work& work, unsigned thread)
      : exact_{work.exact},
        scales_{work, unit, 2 * block_threads},
        right_{work, unit, block_threads + thread % 32} {}

  constexpr Fragments next(Lane& lane) {
    constexpr Format format = format_of(unit);
    const Word choice = scales_.word();
    const Word spread = exact_ ? 1 : 7U >> (choice & 3U);
    const Word lowest = format.lowest_exponent + (exact_ ? 1 : 0);
    const Word choices = format.highest_exponent - spread - lowest + 1;
    const Word of_a = lowest + ((choice >> 2U & 0x7fffU) * choices >> 15U);
    const Word of_b = lowest + ((choice >> 17U) * choices >> 15U);
    constexpr Format sums{32, 23, 127, 0, 0, format.exact_bits};
    Fragments next{};
    for (Word& word : next.a) word = pack(format, lane.random.word(), of_a, spread);
    for (Word& word : next.b) word = pack(format, right_.word(), of_b, spread);
    for (Word& word : next.c)
      word = pack(sums, lane.random.word(), of_a + of_b + 127 - 2 * format.bias, spread);
    return next;
  }

 private:
  constexpr Word pack(Format format, Word random, Word exponent, Word spread) const {
    if (unit == Unit::tensor_int8) return random;
    const Word in_each_element = format.bits == 32 ? 1 : format.bits == 16 ? 0x10001U : 0x1010101U;
    const Word unused_bits = exact_ ? format.mantissa_bits - format.exact_bits : 0;
    const Word mantissa = (1U << format.mantissa_bits) - (1U << unused_bits);
    const Word kept = 1U << (format.bits - 1) | spread << format.mantissa_bits | mantissa;
    return (random & kept * in_each_element) + (exponent << format.mantissa_bits) * in_each_element;
  }

  bool exact_;
  Random scales_;
  Random right_;
};

// The same for the m8n8k4 product of doubles.
struct DoubleFragments {
  double a;
  double b;
  double c[2];
};

class DoubleOperands {
 public:
  constexpr explicit DoubleOperands(const Work& work)
      : exact_{work.exact}, scales_{work, Unit::tensor_fp64, block_threads} {}

  SHAKEDOWN_DEVICE DoubleFragments next(Lane& lane) {
    const Word choice = scales_.word();
    const Word of_a = 530 + (choice & 0xffffU) % 980;
    const Word of_b = 530 + (choice >> 16U) % 980;
    const auto near = [&](Word exponent) {
      const LongWord bits = lane.random.long_word();
      return make_double(exact_ ? bits >> 34U << 34U : bits, exponent + (bits >> 52U & 3U));
    };
    return {near(of_a), near(of_b), {near(of_a + of_b - 1023), near(of_a + of_b - 1023)}};
  }

 private:
  bool exact_;
  Random scales_;
};

// No manual gives the sign of a tensor core's zero.
template <typename Bits>
constexpr Bits without_negative_zero(Bits bits) {
  return static_cast<Bits>(bits << 1U) == 0 ? 0 : bits;
}

}  // namespace shakedown::screen
