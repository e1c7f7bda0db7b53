#pragma once

#include <string>

#include "gpu/memory.hpp"

namespace shakedown::gpu {

// An export must start and end on a host page. CUDA aligns an allocation of this size so.
constexpr Bytes exportable_size(Bytes least) { return (least + 2 * MiB - 1) / (2 * MiB) * (2 * MiB); }

// Only NVIDIA's open kernel driver does.
bool supports_dmabuf(Device device);

// GPU memory as a file descriptor, which another device's driver can map. The memory must outlive it.
class Dmabuf {
 public:
  Dmabuf(Device device, const Memory& memory);
  Dmabuf(const Dmabuf&) = delete;
  Dmabuf& operator=(const Dmabuf&) = delete;
  ~Dmabuf();

  // Why there is no descriptor; empty if there is one.
  const std::string& refusal() const { return refusal_; }
  int descriptor() const { return descriptor_; }

 private:
  int descriptor_ = -1;
  std::string refusal_;
};

}  // namespace shakedown::gpu
