#include "gpu/pattern_checker.hpp"

#include <fmt/core.h>

#include "kernels/pattern.hpp"

namespace shakedown::gpu {

void PatternChecker::fill(void* memory, Bytes size, Pattern pattern) const {
  check(kernels::fill_pattern(memory, size, pattern, stream_.use()), "write the test pattern");
}

std::string PatternChecker::find_wrong(const void* memory, Bytes size, Pattern pattern) const {
  auto* on_gpu = mismatch_.data<Mismatch>();
  gpu::fill(stream_, &on_gpu->bytes, 0, sizeof on_gpu->bytes);
  gpu::fill(stream_, &on_gpu->first_offset, 0xff, sizeof on_gpu->first_offset);
  check(kernels::compare_pattern(memory, size, pattern, on_gpu, stream_.use()), "check the test pattern");
  const Mismatch found = download(stream_, on_gpu, 1).front();
  if (found.bytes == 0 && found.first_offset == Mismatch{}.first_offset) return "";
  if (found.first_offset >= size) return "the check's own result is garbled";
  const unsigned char actual =
      download(stream_, static_cast<const unsigned char*>(memory) + found.first_offset, 1).front();
  return fmt::format("{} of {} bytes are wrong, the first at offset {}: expected 0x{:02x}, read 0x{:02x}",
                     found.bytes, size, found.first_offset, pattern.byte(found.first_offset), actual);
}

}  // namespace shakedown::gpu
