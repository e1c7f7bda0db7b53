#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "core/pattern.hpp"

// What the screen's kernels take and give. Nothing here needs CUDA.
namespace shakedown::screen {

enum class Unit {
  integer,
  fp32,
  fp64,
  special,
  tensor_fp16,
  tensor_bf16,
  tensor_tf32,
  tensor_fp8,
  tensor_int8,
  tensor_fp64,
  shared_memory,
  registers,
  atomics,
};
inline constexpr std::array unit_names{
    "integer",    "fp32",        "fp64",        "special",       "tensor_fp16", "tensor_bf16", "tensor_tf32",
    "tensor_fp8", "tensor_int8", "tensor_fp64", "shared_memory", "registers",   "atomics"};
inline constexpr std::size_t unit_count = unit_names.size();
constexpr const char* name_of(Unit unit) { return unit_names.at(static_cast<std::size_t>(unit)); }

// With 255 registers each, one block fills an SM's register file.
inline constexpr unsigned block_threads = 256;

// Spoils one bit of one result, to test the screen itself.
struct SmFlip {
  Unit unit = Unit::integer;
  int sm = -1;  // None.
};

// What every SM does.
struct Work {
  std::uint64_t seed = 0;
  unsigned steps = 0;
  // Only operations and values whose results IEEE 754 or the integers define, so that the host can follow.
  bool exact = false;
  unsigned shared_words = 0;  // Of 32 bits. All that a block can have.
  SmFlip flip;
};

// For each unit, a hash of every result that it gave. 0 for a unit that the GPU or this build lacks.
using Digests = std::array<std::uint64_t, unit_count>;

// From one block.
struct SmRecord {
  // Its %smid at both ends. They differ if the GPU switched to another process in between.
  int first_sm = -1;
  int last_sm = -1;
  Digests digests{};
};

// What each 8-byte word of GPU memory is given.
struct MemoryPattern {
  enum class Kind { constant, own_address, random };

  Kind kind = Kind::constant;
  std::uint64_t mask = 0;  // Inverts these bits.

  constexpr std::uint64_t word(std::uint64_t index) const {
    return mask ^ (kind == Kind::random ? Pattern{}.word(index) : kind == Kind::own_address ? 8 * index : 0);
  }
};

inline constexpr std::uint64_t no_word = ~std::uint64_t{0};

struct WrongWords {
  // Counting stops near here, or a dead memory's billions of atomics would look like a hang.
  static constexpr unsigned long long most_counted = 1'000'000;

  unsigned long long count = 0;
  unsigned long long first_bit = no_word;  // The lowest wrong one, counted from the start of the memory.
  unsigned long long bits = 0;             // Each position that was wrong in some word.
};

}  // namespace shakedown::screen
