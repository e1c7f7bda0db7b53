#include <fmt/core.h>

#include <algorithm>
#include <ctime>
#include <list>
#include <utility>

#include "core/error.hpp"
#include "core/platform.hpp"
#include "gpu/memory.hpp"
#include "kernels/counter.hpp"
#include "suites/events/calls.hpp"

namespace shakedown::suites::events {
namespace {

Seconds thread_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
}

// Shared by a worker's tests, so that each finds the driver in the same state.
struct Streams {
  explicit Streams(gpu::Device device)
      : first{device}, second{device}, counter{device, sizeof(std::uint64_t)} {
    // The driver treats a stream that has never had work differently from those of a real program.
    for (const gpu::Stream* stream : {&first, &second}) {
      gpu::fill(*stream, counter.data(), 0, counter.size());
      stream->wait();
    }
  }

  gpu::Stream first;
  gpu::Stream second;
  gpu::Memory counter;
};

// Raw handles, so that the timed loops hold nothing but CUDA's own calls.
class Batch {
 public:
  Batch(const Streams& streams, std::size_t size, bool timing)
      : stream_{streams.first},
        other_stream_{streams.second},
        counter_{streams.counter},
        flags_{timing ? 0U + cudaEventDefault : 0U + cudaEventDisableTiming},
        events_(size) {}
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;
  ~Batch() {
    for (cudaEvent_t event : events_) {
      if (event != nullptr) cudaEventDestroy(event);
    }
  }

  // Runs one batch, and returns one call's share of its time.
  Seconds time(Call call) {
    if (call == Call::kernel_launch || call == Call::graph_launch) return time_launches(call);
    timed_ = call;
    create();
    if (call == Call::pool) use_pool();
    if (call == Call::record || call == Call::query || call == Call::stream_wait) record_and_follow();
    each(Call::destroy, "destroy an event",
         [](cudaEvent_t& event) { return cudaEventDestroy(std::exchange(event, nullptr)); });
    return took_;
  }
  Seconds cpu_time() const { return cpu_time_; }

 private:
  // Calls `function` for each event, and notes the time if these are the calls being measured.
  template <typename Function>
  void each(Call call, const char* action, const Function& function) {
    cudaError_t status = cudaSuccess;
    const auto loop = [&] {
      for (cudaEvent_t& event : events_) {
        status = function(event);
        if (status != cudaSuccess) return;
      }
    };
    if (call == timed_) {
      const auto count = static_cast<double>(events_.size());
      const Seconds cpu_before = thread_cpu_time();
      took_ = platform::time_on_host(loop) / count;
      cpu_time_ = platform::is_simulated() ? took_ : (thread_cpu_time() - cpu_before) / count;
    } else {
      loop();
    }
    gpu::check(status, action);
  }

  void create() {
    gpu::select(stream_.device());
    each(Call::create, "create an event",
         [flags = flags_](cudaEvent_t& event) { return cudaEventCreateWithFlags(&event, flags); });
  }

  // What a program that keeps its events in a list pays for one, to set beside creating it.
  void use_pool() {
    std::list<cudaEvent_t> pool{events_.begin(), events_.end()};
    each(Call::pool, "use a pool", [&](cudaEvent_t& event) {
      event = pool.front();
      pool.pop_front();
      pool.push_back(event);
      return cudaSuccess;
    });
  }

  // Queries and waits are of events that have happened, so that the GPU's progress plays no part.
  void record_and_follow() {
    cudaStream_t stream = stream_.use();
    cudaStream_t other = other_stream_.use();
    each(Call::record, "record an event", [=](cudaEvent_t event) { return cudaEventRecord(event, stream); });
    stream_.wait();
    each(Call::query, "see an event of a finished stream complete", cudaEventQuery);
    each(Call::stream_wait, "make a stream wait",
         [=](cudaEvent_t event) { return cudaStreamWaitEvent(other, event, 0); });
    other_stream_.wait();
  }

  Seconds time_launches(Call call) {
    timed_ = call;
    cudaStream_t stream = stream_.use();
    auto* counter = counter_.data<std::uint64_t>();
    if (call == Call::graph_launch && !graph_)
      gpu::check(kernels::make_counting_graph(counter, stream, graph_), "make a graph");
    gpu::fill(stream_, counter, 0, counter_.size());
    stream_.wait();
    each(call, "launch", [&](cudaEvent_t /*unused*/) {
      return call == Call::graph_launch ? graph_() : kernels::count_launch(counter, stream);
    });
    const std::uint64_t counted = gpu::download(stream_, counter, 1).front();
    if (counted != events_.size())
      throw WrongData{fmt::format("{} launches of a counting kernel counted {}", events_.size(), counted)};
    return took_;
  }

  const gpu::Stream& stream_;
  const gpu::Stream& other_stream_;
  const gpu::Memory& counter_;
  kernels::GraphLaunch graph_;
  unsigned flags_;
  std::vector<cudaEvent_t> events_;
  Call timed_ = Call::create;
  Seconds took_{};
  Seconds cpu_time_{};
};

}  // namespace

CallTimes time_calls(Call call, bool timing_events, TaskContext& context) {
  // The simulator's time does not depend on the batch, and its calls are slow.
  const std::size_t size = platform::is_simulated() ? 9 : 1000;
  Batch batch{context.cache.get<Streams>(gpu::open(context.gpus.front())), size, timing_events};
  context.start_together();
  const bool full = context.options.profile == Profile::full;
  Samples cpu_times;
  const Samples samples = sample(
      {.warm_ups = 2, .least = 15, .most = full ? 200U : 30U, .time_cap = time_cap(context.options)}, [&] {
        const Seconds took = batch.time(call);
        cpu_times.push_back(batch.cpu_time());
        return took;
      });
  return {samples, size, median(cpu_times)};
}

}  // namespace shakedown::suites::events
