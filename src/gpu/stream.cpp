#include "gpu/stream.hpp"

namespace shakedown::gpu {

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

void Stream::wait() const { check(cudaStreamSynchronize(use()), "finish the GPU's work"); }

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
  check(cudaEventSynchronize(get()), "finish the timed work");
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, start.get(), get()), "read the GPU's clock");
  return Seconds{milliseconds / 1e3};
}

}  // namespace shakedown::gpu
