#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "core/sampling.hpp"
#include "gpu/stream.hpp"
#include "kernels/gate.hpp"

namespace shakedown::gpu {

// Freeing one waits for every GPU, so tests that run side by side keep theirs for the next.
std::shared_ptr<kernels::Gate> make_gate();

// How many operations of this length make a batch.
int repeats_to_fill(Seconds batch_time, Seconds one);

// Times work on one or more streams by the GPU's clock, from a common start until the last one ends.
// A gate kernel holds the streams until all the work is queued, which keeps the host's launch cost out.
class Timer {
 public:
  // Queues one operation on the timer's streams, without waiting for the GPU.
  using Enqueue = std::function<void()>;

  // The streams, of any GPUs, must outlive the timer.
  explicit Timer(std::vector<const Stream*> streams, std::shared_ptr<kernels::Gate> gate = make_gate());
  explicit Timer(const Stream& stream) : Timer{std::vector{&stream}} {}

  // The mean time of `repeats` operations back to back. Each kernel must have run once before: loading one
  // behind the gate would wait for the gate.
  Seconds time(const Enqueue& enqueue, int repeats = 1);
  // The same with no gate, for a first call or one that waits for the GPU itself.
  Seconds time_ungated(const Enqueue& enqueue, int repeats = 1);
  // Runs the operation once ungated, then samples batches that last about `batch_time`.
  // `after_batch` runs untimed after each, to check its output.
  Samples sample(const Sampling& sampling, const Enqueue& enqueue, Seconds batch_time = Seconds{0.002},
                 const std::function<void()>& after_batch = {});

  // False once the gate has timed out, as under CUDA_LAUNCH_BLOCKING=1. Times then include launch cost.
  bool gated() const { return gated_; }

 private:
  void queue_timed(const Enqueue& enqueue, int repeats);

  std::vector<const Stream*> streams_;
  Event start_;
  Event end_;
  std::vector<Event> joins_;  // For each stream but the first.
  std::shared_ptr<kernels::Gate> gate_;
  bool gated_ = true;
};

}  // namespace shakedown::gpu
