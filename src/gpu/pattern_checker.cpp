#include "gpu/pattern_checker.hpp"

#include <fmt/core.h>

#include "kernels/pattern.hpp"

namespace shakedown::gpu {

void MismatchCounter::reset() const {
  fill(stream_, &on_gpu()->bytes, 0, sizeof(Mismatch::bytes));
  fill(stream_, &on_gpu()->first_offset, 0xff, sizeof(Mismatch::first_offset));
}

void PatternChecker::fill(void* memory, Bytes size, Pattern pattern) const {
  check(kernels::fill_pattern(memory, size, pattern, stream_.use()), "write the test pattern");
}

void PatternChecker::compare(const void* memory, Bytes size, Pattern pattern) const {
  check(kernels::compare_pattern(memory, size, pattern, counter_.on_gpu(), stream_.use()),
        "check the test pattern");
}

std::string PatternChecker::find_wrong(const void* memory, Bytes size, Pattern pattern) const {
  counter_.reset();
  compare(memory, size, pattern);
  stream_.wait();  // The download would block the worker's other tasks.
  const Mismatch found = counter_.read();
  if (found.bytes == 0 && found.first_offset == Mismatch{}.first_offset) return "";
  if (found.first_offset >= size) return "the check's own result is garbled";
  const unsigned char actual =
      download(stream_, static_cast<const unsigned char*>(memory) + found.first_offset, 1).front();
  return fmt::format("{} of {} bytes are wrong, the first at offset {}: expected 0x{:02x}, read 0x{:02x}",
                     found.bytes, size, found.first_offset, pattern.byte(found.first_offset), actual);
}

}  // namespace shakedown::gpu
