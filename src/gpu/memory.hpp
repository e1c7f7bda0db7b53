#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "gpu/stream.hpp"

namespace shakedown::gpu {

// GPU memory, not initialised. Throws NotRun if it does not fit.
class Memory {
 public:
  Memory(Device device, Bytes size);
  template <typename T = std::byte>
  T* data() const {
    return static_cast<T*>(memory_.get());
  }
  Bytes size() const { return size_; }

 private:
  struct Free {
    // A failure here must not hide the error being unwound.
    void operator()(void* memory) const noexcept { cudaFree(memory); }
  };
  std::unique_ptr<void, Free> memory_;
  Bytes size_;
};

// Page-locks the caller's host memory and maps it into every GPU, until destroyed. Throws NotRun if it
// cannot.
class Pinning {
 public:
  Pinning(Device device, void* memory, Bytes size);
  // The address for kernels.
  std::byte* on_gpu() const { return on_gpu_; }

 private:
  struct Unpin {
    void operator()(void* memory) const noexcept { cudaHostUnregister(memory); }
  };
  std::unique_ptr<void, Unpin> memory_;
  std::byte* on_gpu_ = nullptr;
};

// Queues a copy by the copy engine between any two places.
void copy(const Stream& stream, void* to, const void* from, Bytes size);
// Queues setting every byte. 0xff makes floating-point values NaN, which suits poisoning.
void fill(const Stream& stream, void* to, unsigned char byte, Bytes size);

template <typename T>
Memory upload(const Stream& stream, std::span<const T> values) {
  Memory memory{stream.device(), values.size_bytes()};
  copy(stream, memory.data(), values.data(), values.size_bytes());
  stream.wait();
  return memory;
}

template <typename T>
std::vector<T> download(const Stream& stream, const T* from, std::size_t count) {
  std::vector<T> values(count);
  copy(stream, values.data(), from, count * sizeof(T));
  stream.wait();
  return values;
}

}  // namespace shakedown::gpu
