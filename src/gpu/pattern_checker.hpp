#pragma once

#include <string>

#include "core/pattern.hpp"
#include "gpu/memory.hpp"

namespace shakedown::gpu {

// Writes and checks the test pattern with one GPU's SMs. The memory is that GPU's, or mapped from the host.
class PatternChecker {
 public:
  // The stream must outlive the checker.
  explicit PatternChecker(const Stream& stream)
      : stream_{stream}, mismatch_{stream.device(), sizeof(Mismatch)} {}

  // Only queues the work.
  void fill(void* memory, Bytes size, Pattern pattern) const;
  // Empty if the memory holds the pattern. Else the count of wrong bytes, and the first with both its values.
  std::string find_wrong(const void* memory, Bytes size, Pattern pattern) const;

 private:
  const Stream& stream_;
  Memory mismatch_;
};

}  // namespace shakedown::gpu
