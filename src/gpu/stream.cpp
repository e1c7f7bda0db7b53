#include "gpu/stream.hpp"

#include "core/turns.hpp"

namespace shakedown::gpu {
namespace {

// Lets the worker's other tasks queue their work until this one's is done.
void give_way_while(const auto& is_busy) {
  int selected = 0;
  check(cudaGetDevice(&selected), "ask which GPU is selected");
  for (bool waits = true; waits && give_way(); waits = is_busy()) select(Device{selected});
}

}  // namespace

Stream::Stream(Device device) : device_{device} {
  select(device);
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "create a stream");
  handle_.reset(stream);
}

cudaStream_t Stream::use() const {
  select(device_);
  return handle_.get();
}

void Stream::wait() const {
  give_way_while([&] { return cudaStreamQuery(use()) == cudaErrorNotReady; });
  check(cudaStreamSynchronize(use()), "finish the GPU's work");
}

Event::Event(Device device, unsigned flags) {
  select(device);
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, flags), "create an event");
  handle_.reset(event);
}

void Event::record(const Stream& stream) const {
  check(cudaEventRecord(get(), stream.use()), "record an event");
}

void Event::hold(const Stream& stream) const {
  check(cudaStreamWaitEvent(stream.use(), get(), 0), "make a stream wait");
}

Seconds Event::since(const Event& start) const {
  give_way_while([&] { return cudaEventQuery(get()) == cudaErrorNotReady; });
  check(cudaEventSynchronize(get()), "finish the timed work");
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), get()), "read the GPU's clock");
  return Seconds{milliseconds / 1e3};
}

}  // namespace shakedown::gpu
