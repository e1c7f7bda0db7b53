#include "suites/screen/memory_screen.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"

namespace shakedown::screen {

Bytes bytes_to_screen(Bytes free, MemoryKind kind, const Options& options) {
  // The driver needs some for page tables, and other workers may be opening the GPU.
  const Bytes spare = kind == MemoryKind::integrated || options.in_service ? free / 2
                      : kind == MemoryKind::coherent                       ? free / 25
                                                                           : std::min(GiB, free / 32);
  Bytes bytes = std::min(free - spare, options.size().value_or(free));
  // A job that starts meanwhile must find its memory.
  if (options.in_service) bytes = std::min(bytes, 4 * GiB);
  return std::max<Bytes>(bytes / 16 * 16, 16);
}

std::string describe(const WrongWords& wrong, const NamedPattern& written, Bytes screened) {
  const std::uint64_t word = wrong.first_bit / 64;
  std::string first = fmt::format(
      "bit {} is wrong in the word at address {:#x} ({} bytes into the {} MiB of GPU memory checked), which "
      "was given {} ({:#018x})",
      wrong.first_bit % 64, 8 * word, 8 * word, screened / MiB, written.name, written.pattern.word(word));
  if (wrong.count == 1 && (wrong.bits & (wrong.bits - 1)) == 0) return first;
  return fmt::format("{}; in all, {}{} {} wrong, in the bits {:#018x}", first,
                     wrong.count >= WrongWords::most_counted ? "at least " : "",
                     count_of(std::min(wrong.count, WrongWords::most_counted), "word"),
                     wrong.count == 1 ? "is" : "are", wrong.bits);
}

}  // namespace shakedown::screen
