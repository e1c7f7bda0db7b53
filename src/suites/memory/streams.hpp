#pragma once

#include <cstddef>
#include <cstdint>

// The memory suite's inner loops. Arrays are aligned to 64 bytes, and counts are multiples of `grain`.
// Stores bypass the caches where the CPU allows, so that a line is not read before it is written.
namespace shakedown::suites::memory {

inline constexpr std::size_t grain = 16;

// The sum modulo 2^64.
std::uint64_t read_stream(const std::uint64_t* words, std::size_t count);
// words[i] = first + i * step
void write_stream(std::uint64_t* words, std::size_t count, std::uint64_t first, std::uint64_t step);
// out[i] = left[i] + factor * right[i]
void triad_stream(double* out, const double* left, const double* right, double factor, std::size_t count);

}  // namespace shakedown::suites::memory
