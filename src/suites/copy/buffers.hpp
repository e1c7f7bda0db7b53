#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>

#include "gpu/pattern_checker.hpp"
#include "topology/host_buffer.hpp"

namespace shakedown::suites::copy {

// Memory on a GPU; or pinned on a NUMA node and mapped into the GPUs; or another worker's, mapped here.
class Buffer {
 public:
  Buffer(gpu::Device device, Bytes size) : size_{size}, on_gpu_{std::in_place, device, size} {}
  Buffer(gpu::Device device, Bytes size, int numa)
      : size_{size},
        on_host_{std::in_place, size, numa},
        pinning_{std::in_place, device, on_host_->data(), size} {}
  // The mapping must outlive it.
  Buffer(std::byte* remote_memory, Bytes size) : size_{size}, remote_{remote_memory} {}

  std::byte* data() const { return on_gpu_ ? on_gpu_->data() : pinning_ ? pinning_->on_gpu() : remote_; }
  bool is_remote() const { return remote_ != nullptr; }
  Bytes size() const { return size_; }
  const topology::HostBuffer* host_memory() const { return on_host_ ? &*on_host_ : nullptr; }

 private:
  Bytes size_;
  std::optional<gpu::Memory> on_gpu_;
  std::optional<topology::HostBuffer> on_host_;
  std::optional<gpu::Pinning> pinning_;
  std::byte* remote_ = nullptr;
};

// A GPU with the stream on which its buffers are filled and checked.
struct GpuContext {
  explicit GpuContext(const Gpu& gpu) : stream{gpu::open(gpu)}, checker{stream} {}
  GpuContext(const GpuContext&) = delete;
  GpuContext& operator=(const GpuContext&) = delete;

  gpu::Stream stream;
  gpu::PatternChecker checker;
  std::deque<gpu::Stream> leg_streams;
};

// What a worker keeps from one copy test to the next: pinning a buffer takes longer than a test.
class Pool {
 public:
  // Makes everything available again. Host memory on nodes other than `numa` is freed.
  void begin_test(std::optional<int> numa);

  GpuContext& context_of(const Gpu& gpu) { return contexts_.try_emplace(gpu.index, gpu).first->second; }
  // Each call gives another stream or buffer, until the next test.
  const gpu::Stream& take_stream(const Gpu& gpu);
  const Buffer& take_on_gpu(const Gpu& gpu, Bytes size);
  const Buffer& take_on_host(const Gpu& driver, int numa, Bytes size);

 private:
  struct BufferList {
    std::deque<std::optional<Buffer>> buffers;
    std::size_t taken = 0;

    // The next slot, emptied if its buffer is too small.
    std::optional<Buffer>& take(Bytes size);
  };

  std::map<int, GpuContext> contexts_;
  std::map<int, std::size_t> streams_taken_;
  std::map<int, BufferList> on_gpu_;
  std::map<int, BufferList> on_host_;
};

}  // namespace shakedown::suites::copy
