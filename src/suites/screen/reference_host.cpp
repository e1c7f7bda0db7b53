#include <array>
#include <cfenv>
#include <cmath>
#include <vector>

#include "kernels/screen_work.hpp"
#include "suites/screen/reference.hpp"

namespace shakedown::screen {
namespace {

constexpr unsigned warp_size = 32;

using Lanes = std::vector<Lane>;

void special_work(const Work& work, Lane& lane) {
  for (unsigned step = 0; step < work.steps; ++step) exact_special_step(lane, step);
}

// Exact work has no subnormal inputs.
double element_of(Unit unit, Word word, Word place) {
  if (unit == Unit::tensor_int8) return static_cast<std::int8_t>(word >> 8 * place);
  const Format format = format_of(unit);
  const Word element = word >> format.bits * place << (32 - format.bits);
  const LongWord magnitude = (element & 0x7fffffffU) >> (32 - format.bits);
  return bits_as<double>(LongWord{element >> 31U} << 63U | ((magnitude << (52 - format.mantissa_bits)) +
                                                            (LongWord{1023 - format.bias} << 52U)));
}

// The PTX manual's layout. Four neighbouring lanes hold a row of a or a column of b between them, in two
// halves, and each lane holds two columns of two rows of c.
template <Unit unit>
void multiply(const std::array<Fragments, warp_size>& warp, Lane* lanes) {
  constexpr Word per_word = unit == Unit::tensor_int8 ? 4 : 32 / format_of(unit).bits;
  constexpr Word depth = 8 * per_word;
  std::array<std::array<double, depth>, 16> rows{};
  std::array<std::array<double, depth>, 8> columns{};
  for (Word line = 0; line < 8; ++line) {
    for (Word k = 0; k < depth; ++k) {
      const Fragments& held = warp[4 * line + k / per_word % 4];
      const Word half = k / per_word / 4;
      rows[line][k] = element_of(unit, held.a[2 * half], k % per_word);
      rows[line + 8][k] = element_of(unit, held.a[2 * half + 1], k % per_word);
      columns[line][k] = element_of(unit, held.b[half], k % per_word);
    }
  }
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    for (unsigned at = 0; at < 4; ++at) {
      double sum = 0;
      for (Word k = 0; k < depth; ++k)
        sum += rows[lane / 4 + at / 2 * 8][k] * columns[lane % 4 * 2 + at % 2][k];
      const Word c = warp[lane].c[at];
      lanes[lane].fold(without_negative_zero(
          unit == Unit::tensor_int8 ? c + static_cast<Word>(static_cast<std::int32_t>(sum))
                                    : bits_as<Word>(static_cast<float>(sum + bits_as<float>(c)))));
    }
  }
}

template <Unit unit>
void tensor_work(const Work& work, Lanes& lanes) {
  for (unsigned first = 0; first < block_threads; first += warp_size) {
    std::vector<TensorOperands<unit>> operands;
    operands.reserve(warp_size);
    for (unsigned lane = 0; lane < warp_size; ++lane) operands.emplace_back(work, first + lane);
    for (unsigned step = 0; step < work.steps; ++step) {
      std::array<Fragments, warp_size> warp{};
      for (unsigned lane = 0; lane < warp_size; ++lane) warp[lane] = operands[lane].next(lanes[first + lane]);
      multiply<unit>(warp, &lanes[first]);
    }
  }
}

void tensor_fp64_work(const Work& work, Lanes& lanes) {
  std::vector operands(block_threads, DoubleOperands{work});
  std::vector<DoubleFragments> held(block_threads);
  for (unsigned step = 0; step < work.steps; ++step) {
    for (unsigned thread = 0; thread < block_threads; ++thread)
      held[thread] = operands[thread].next(lanes[thread]);
    for (unsigned thread = 0; thread < block_threads; ++thread) {
      for (unsigned at = 0; at < 2; ++at) {
        const unsigned row = thread / 4 * 4;
        const unsigned column = thread / warp_size * warp_size + (thread % 4 * 2 + at) * 4;
        double sum = held[thread].c[at];
        for (unsigned k = 0; k < 4; ++k) sum += held[row + k].a * held[column + k].b;
        lanes[thread].fold(without_negative_zero(bits_as<LongWord>(sum)));
      }
    }
  }
}

void shared_memory_work(const Work& work, Lanes& lanes) {
  for (unsigned pass = 0; pass < shared_passes(work); ++pass) {
    for (unsigned at = 0; at < work.shared_words; ++at)
      lanes[at % block_threads].fold(shared_word(work, pass, work.shared_words - 1 - at));
  }
}

void atomic_work(const Work& work, Lanes& lanes) {
  AtomicSlots slots{};
  std::array<LongWord, block_threads> squares{};
  for (Lane& lane : lanes) {
    for (unsigned step = 0; step < atomic_steps(work); ++step) {
      const auto [value, slot] = next_atomic_operand(lane);
      slots.sums[slot] += value;
      slots.parities[slot] ^= value;
      slots.swapped_sums[slot] -= value;
      squares[slot] += LongWord{value} * value;
    }
  }
  for (unsigned own = 0; own < block_threads; ++own) {
    for (const Word word : {slots.sums[own], slots.parities[own], slots.swapped_sums[own]})
      lanes[own].fold(word);
    lanes[own].fold(squares[own]);
  }
}

template <void (*alone)(const Work&, Lane&)>
void in_each_lane(const Work& work, Lanes& lanes) {
  for (Lane& lane : lanes) alone(work, lane);
}

// In the order of Unit.
constexpr std::array<void (*)(const Work&, Lanes&), unit_count> work_of_units{in_each_lane<integer_work>,
                                                                              in_each_lane<fp32_work>,
                                                                              in_each_lane<fp64_work>,
                                                                              in_each_lane<special_work>,
                                                                              tensor_work<Unit::tensor_fp16>,
                                                                              tensor_work<Unit::tensor_bf16>,
                                                                              tensor_work<Unit::tensor_tf32>,
                                                                              tensor_work<Unit::tensor_fp8>,
                                                                              tensor_work<Unit::tensor_int8>,
                                                                              tensor_fp64_work,
                                                                              shared_memory_work,
                                                                              in_each_lane<register_work>,
                                                                              atomic_work};

}  // namespace

Digests digests_on_host(const Work& work) {
  // Loading a library that was built with -ffast-math makes the CPU flush subnormals, and a GPU does not.
  std::fenv_t callers;
  std::fegetenv(&callers);
  std::fesetenv(FE_DFL_ENV);
  Digests digests{};
  for (std::size_t unit = 0; unit < unit_count; ++unit) {
    Lanes lanes;
    lanes.reserve(block_threads);
    for (unsigned thread = 0; thread < block_threads; ++thread)
      lanes.emplace_back(work, static_cast<Unit>(unit), thread);
    work_of_units[unit](work, lanes);
    for (const Lane& lane : lanes) digests[unit] += lane.share();
  }
  std::fesetenv(&callers);
  return digests;
}

}  // namespace shakedown::screen
