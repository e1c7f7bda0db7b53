#pragma once

#include <cstdint>

// The inputs of the compute suites. Each value depends only on a seed and its index, so the host can check
// a GPU's output without trusting, or even holding, the GPU's copy of the input.
namespace shakedown::kernels {

// The SplitMix64 sequence.
constexpr std::uint64_t random_word(std::uint64_t seed, std::uint64_t index) {
  std::uint64_t word = seed * 0xd1342543de82ef95U + (index + 1) * 0x9e3779b97f4a7c15U;
  word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9U;
  word = (word ^ (word >> 27)) * 0x94d049bb133111ebU;
  return word ^ (word >> 31);
}

// Uniform in [0, 1).
constexpr double random_double(std::uint64_t seed, std::uint64_t index) {
  return static_cast<double>(static_cast<std::int64_t>(random_word(seed, index) >> 11)) * 0x1p-53;
}

// Uniform in [0, 1).
constexpr float random_float(std::uint64_t seed, std::uint64_t index) {
  return static_cast<float>(static_cast<std::int32_t>(random_word(seed, index) >> 40)) * 0x1p-24F;
}

// Uniform in [-128, 127].
constexpr std::int8_t random_int8(std::uint64_t seed, std::uint64_t index) {
  return static_cast<std::int8_t>(random_word(seed, index) >> 56);
}

}  // namespace shakedown::kernels
