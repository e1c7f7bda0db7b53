#pragma once

#include <functional>
#include <memory>
#include <string>

#include "core/pattern.hpp"
#include "model/inventory.hpp"
#include "rdma/device.hpp"

namespace shakedown::rdma {

// Memory that one device may read and write, on the host or on a GPU.
class Buffer {
 public:
  virtual ~Buffer() = default;

  virtual std::byte* data() const = 0;
  virtual const ibv_mr& region() const = 0;
  virtual bool is_on_gpu() const = 0;
  // "host", "dmabuf" or "nvidia-peermem".
  virtual std::string kind() const = 0;

  // Both have finished on return. `offset` is a multiple of 16.
  virtual void fill(Bytes offset, Bytes size, Pattern pattern) = 0;
  // Empty if the range holds the pattern. Else the count of wrong bytes, and the first with both its values.
  virtual std::string find_wrong(Bytes offset, Bytes size, Pattern pattern) const = 0;
};

// Allocates a buffer and registers it. Throws SetupError if the device refuses it.
using MakeBuffer = std::function<std::unique_ptr<Buffer>(const Device& device, Bytes size)>;

MakeBuffer in_host_memory(int numa);
// Only in a build with CUDA. Throws NotApplicable for a GPU without GPUDirect RDMA.
MakeBuffer in_gpu_memory(const Gpu& gpu);

}  // namespace shakedown::rdma
