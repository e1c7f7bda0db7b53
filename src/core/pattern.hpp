#pragma once

#include <cstddef>
#include <cstdint>

// The test pattern, shared by host and device code. Each 8-byte word is a hash of its position and a seed,
// so data that is shifted, stale or from another buffer never matches.
namespace shakedown {

struct Pattern {
  std::uint64_t seed = 0;
  bool inverted = false;

  // Differs from this pattern in every bit.
  constexpr Pattern poison() const { return {seed, !inverted}; }

  constexpr std::uint64_t word(std::uint64_t index) const {
    std::uint64_t bits = (index + 1) * 0x9e3779b97f4a7c15U + seed * 0xd1342543de82ef95U;
    bits = (bits ^ (bits >> 31U)) * 0xbf58476d1ce4e5b9U;
    bits ^= bits >> 29U;
    return inverted ? ~bits : bits;
  }
  constexpr unsigned char byte(std::uint64_t offset) const {
    return static_cast<unsigned char>(word(offset / 8) >> (offset % 8 * 8));
  }
};

// Pointer chases follow this one cycle through all `slots`, a power of two. No prefetcher predicts it.
constexpr std::uint64_t next_in_chain(std::uint64_t slot, std::uint64_t slots) {
  return (slot * 0x5851f42d4c957f2dU + 0x14057b7ef767814fU) & (slots - 1);
}

struct Mismatch {
  unsigned long long bytes = 0;
  unsigned long long first_offset = ~0ULL;
};

void fill_on_host(void* memory, std::size_t size, Pattern pattern);
Mismatch compare_on_host(const void* memory, std::size_t size, Pattern pattern);

}  // namespace shakedown
