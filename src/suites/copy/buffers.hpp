#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "gpu/pattern_checker.hpp"
#include "gpu/timer.hpp"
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
};

// What a worker keeps from one copy test to the next: pinning a buffer takes longer than a test. Several
// tests may be under way, and what one takes is its own for as long as it holds the pointer.
class Pool {
 public:
  using BufferLease = std::shared_ptr<const Buffer>;
  using StreamLease = std::shared_ptr<const gpu::Stream>;

  // Call before enabling peer access, and hold the result until the test ends.
  [[nodiscard]] std::shared_ptr<const void> begin_test();

  GpuContext& context_of(const Gpu& gpu) { return contexts_.try_emplace(gpu.index, gpu).first->second; }
  StreamLease take_stream(const Gpu& gpu);
  std::shared_ptr<kernels::Gate> take_gate();
  BufferLease take_on_gpu(const Gpu& gpu, Bytes size);
  BufferLease take_on_host(const Gpu& driver, int numa, Bytes size);

 private:
  std::shared_ptr<const void> tests_under_way_ = std::make_shared<int>();
  std::map<int, GpuContext> contexts_;
  std::map<int, std::vector<StreamLease>> streams_;
  std::vector<std::shared_ptr<kernels::Gate>> gates_;
  std::map<int, std::vector<BufferLease>> on_gpu_;
  std::map<int, std::vector<BufferLease>> on_host_;
};

}  // namespace shakedown::suites::copy
