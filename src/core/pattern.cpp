#include "core/pattern.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace shakedown {

static_assert(std::endian::native == std::endian::little);

void fill_on_host(void* memory, std::size_t size, Pattern pattern) {
  auto* bytes = static_cast<unsigned char*>(memory);
  for (std::size_t index = 0; index < size / 8; ++index) {
    const std::uint64_t word = pattern.word(index);
    std::memcpy(bytes + index * 8, &word, 8);
  }
  for (std::size_t offset = size / 8 * 8; offset < size; ++offset) bytes[offset] = pattern.byte(offset);
}

Mismatch compare_on_host(const void* memory, std::size_t size, Pattern pattern) {
  const auto* bytes = static_cast<const unsigned char*>(memory);
  Mismatch mismatch;
  for (std::size_t start = 0; start < size; start += 8) {
    const std::uint64_t word = pattern.word(start / 8);
    if (start + 8 <= size && std::memcmp(bytes + start, &word, 8) == 0) continue;
    for (std::size_t offset = start; offset < std::min(start + 8, size); ++offset) {
      if (bytes[offset] != pattern.byte(offset) && mismatch.bytes++ == 0) mismatch.first_offset = offset;
    }
  }
  return mismatch;
}

}  // namespace shakedown
