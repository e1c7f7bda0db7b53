#pragma once

#include <cstddef>
#include <cstdint>

#include "suites/indicators/series.hpp"

namespace shakedown::indicators {

// Fills output before a call. It is neither a price, nor NaN, nor a trend, so whatever stays unwritten shows.
inline constexpr unsigned char poison = 0x7f;

// Compares every value and trend with the serial implementation's. Throws WrongData, naming the first that
// differs and how many do.
void check_against_serial(Family family, const Series& series, Output output);

// The sum, over all variants and real bars, of the finite values of the first line.
double checksum(Family family, const Series& series, Output output);

// Changes with any one word of the block, whose size is a multiple of 32 bytes.
std::uint64_t fingerprint(const void* block, std::size_t bytes);

}  // namespace shakedown::indicators
