#pragma once

#include <memory>

#include "gpu/device.hpp"

namespace shakedown::gpu {

// A non-blocking stream on one GPU.
class Stream {
 public:
  explicit Stream(Device device);
  Device device() const { return device_; }
  // Selects the stream's GPU, as a launch requires, and returns the handle.
  cudaStream_t use() const;
  void wait() const;

 private:
  struct Destroy {
    void operator()(cudaStream_t stream) const noexcept { cudaStreamDestroy(stream); }
  };
  Device device_;
  std::unique_ptr<CUstream_st, Destroy> handle_;
};

class Event {
 public:
  explicit Event(Device device, unsigned flags = cudaEventDefault);
  cudaEvent_t get() const { return handle_.get(); }
  // The stream must be on the event's GPU.
  void record(const Stream& stream) const;
  // Makes later work on `stream`, of any GPU, wait for this event.
  void hold(const Stream& stream) const;
  // Waits for this event. Both must be on one GPU.
  Seconds since(const Event& start) const;

 private:
  struct Destroy {
    void operator()(cudaEvent_t event) const noexcept { cudaEventDestroy(event); }
  };
  std::unique_ptr<CUevent_st, Destroy> handle_;
};

}  // namespace shakedown::gpu
