#include "gpu/timer.hpp"

#include <algorithm>
#include <cmath>

namespace shakedown::gpu {
namespace {

constexpr Seconds gate_timeout{0.25};
// A held stream takes only so many launches before the host blocks.
constexpr double most_repeats = 32;

// Opens the gate on every way out, so that an exception does not leave the GPU waiting.
struct ClosedGate {
  explicit ClosedGate(kernels::Gate& closed) : gate{closed} {
    gate.open = 0;
    gate.timed_out = 0;
  }
  ClosedGate(const ClosedGate&) = delete;
  ClosedGate& operator=(const ClosedGate&) = delete;
  ~ClosedGate() { gate.open = 1; }
  kernels::Gate& gate;
};

}  // namespace

std::shared_ptr<kernels::Gate> make_gate() {
  void* gate = nullptr;
  check(cudaHostAlloc(&gate, sizeof(kernels::Gate), cudaHostAllocPortable | cudaHostAllocMapped),
        "allocate the timer's gate");
  return {static_cast<kernels::Gate*>(gate), cudaFreeHost};
}

int repeats_to_fill(Seconds batch_time, Seconds one) {
  return static_cast<int>(
      std::clamp(std::ceil(batch_time / std::max(one, Seconds{1e-9})), 1.0, most_repeats));
}

Timer::Timer(std::vector<const Stream*> streams, std::shared_ptr<kernels::Gate> gate)
    : streams_{std::move(streams)},
      start_{streams_.front()->device()},
      end_{streams_.front()->device()},
      gate_{std::move(gate)} {
  for (std::size_t index = 1; index < streams_.size(); ++index) {
    joins_.emplace_back(streams_[index]->device(), cudaEventDisableTiming);
  }
}

void Timer::queue_timed(const Enqueue& enqueue, int repeats) {
  const Stream& first = *streams_.front();
  start_.record(first);
  for (std::size_t index = 1; index < streams_.size(); ++index) start_.hold(*streams_[index]);
  for (int done = 0; done < repeats; ++done) enqueue();
  for (std::size_t index = 1; index < streams_.size(); ++index) {
    joins_[index - 1].record(*streams_[index]);
    joins_[index - 1].hold(first);
  }
  end_.record(first);
}

Seconds Timer::time_ungated(const Enqueue& enqueue, int repeats) {
  queue_timed(enqueue, repeats);
  return end_.since(start_) / repeats;
}

Seconds Timer::time(const Enqueue& enqueue, int repeats) {
  // One timeout may be this process losing its core for a moment; two mean that launches block.
  for (int attempt = 0; gated_ && attempt < 2; ++attempt) {
    {
      const ClosedGate closed{*gate_};
      const auto timeout_ns = static_cast<std::uint64_t>(gate_timeout.count() * 1e9);
      check(kernels::wait_for_gate(gate_.get(), timeout_ns, streams_.front()->use()), "hold the stream");
      queue_timed(enqueue, repeats);
    }
    const Seconds took = end_.since(start_);
    if (gate_->timed_out == 0) return took / repeats;
  }
  gated_ = false;
  return time_ungated(enqueue, repeats);
}

Samples Timer::sample(const Sampling& sampling, const Enqueue& enqueue, Seconds batch_time,
                      const std::function<void()>& after_batch) {
  time_ungated(enqueue);
  const int repeats = repeats_to_fill(batch_time, time(enqueue));
  // The two calls above were warm-ups.
  Sampling rest = sampling;
  rest.warm_ups -= std::min<std::size_t>(rest.warm_ups, 2);
  return shakedown::sample(rest, [&] {
    const Seconds took = time(enqueue, repeats);
    if (after_batch) after_batch();
    return took;
  });
}

}  // namespace shakedown::gpu
