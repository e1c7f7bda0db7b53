#pragma once

#include <string>

#include "core/pattern.hpp"
#include "gpu/memory.hpp"

namespace shakedown::gpu {

// Where comparing kernels add up what they find. The stream must outlive it.
class MismatchCounter {
 public:
  explicit MismatchCounter(const Stream& stream)
      : stream_{stream}, memory_{stream.device(), sizeof(Mismatch)} {}

  Mismatch* on_gpu() const { return memory_.data<Mismatch>(); }
  // Only queues the work.
  void reset() const;
  Mismatch read() const { return download(stream_, on_gpu(), 1).front(); }

 private:
  const Stream& stream_;
  Memory memory_;
};

// Writes and checks the test pattern with one GPU's SMs. The memory is that GPU's, or mapped from the host.
class PatternChecker {
 public:
  // The stream must outlive the checker.
  explicit PatternChecker(const Stream& stream) : stream_{stream}, counter_{stream} {}

  // These two only queue the work.
  void fill(void* memory, Bytes size, Pattern pattern) const;
  void compare(const void* memory, Bytes size, Pattern pattern) const;
  const MismatchCounter& counter() const { return counter_; }

  // Empty if the memory holds the pattern. Else the count of wrong bytes, and the first with both its values.
  std::string find_wrong(const void* memory, Bytes size, Pattern pattern) const;

 private:
  const Stream& stream_;
  MismatchCounter counter_;
};

}  // namespace shakedown::gpu
