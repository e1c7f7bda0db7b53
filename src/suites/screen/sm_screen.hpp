#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "gpu/memory.hpp"
#include "suites/screen/sm_verdict.hpp"

namespace shakedown::screen {

// Makes every SM of a GPU do the same seeded work in each of its units: a few exact steps, which the host
// repeats, and then many, in which the SMs must agree.
//
// It may run beside other streams' kernels. Each block needs a whole SM, so it waits for those to leave one.
// The records go straight to host memory, and never wait behind a copy.
class SmScreen {
 public:
  // The stream must outlive this.
  explicit SmScreen(const gpu::Stream& stream, SmFlip flip = {});
  SmScreen(const SmScreen&) = delete;
  SmScreen& operator=(const SmScreen&) = delete;
  ~SmScreen() = default;

  // Queues a round. A step takes about 2 us on an H100.
  void begin(std::uint64_t seed, unsigned steps);
  // Waits for the stream, and judges the round. If it missed an SM, the round is repeated a few times.
  SmVerdict end();

  // What SmVerdict::reached should number.
  std::size_t sm_count() const { return sm_count_; }

 private:
  struct FreeRecords {
    void operator()(SmRecord* records) const noexcept { cudaFreeHost(records); }
  };
  void enqueue();

  const gpu::Stream* stream_;
  unsigned sm_count_;
  std::unique_ptr<SmRecord, FreeRecords> records_;  // Those of the exact work, and then of the long.
  gpu::Memory scratch_;
  gpu::Memory started_;
  unsigned all_started_ = 0;
  Work exact_;
  Work long_;
};

}  // namespace shakedown::screen
