#include <fmt/core.h>

#include <cstring>

#include "gpu/dmabuf.hpp"
#include "gpu/pattern_checker.hpp"
#include "model/setup_error.hpp"
#include "rdma/buffer.hpp"

namespace shakedown::rdma {
namespace {

class GpuBuffer : public Buffer {
 public:
  GpuBuffer(const Device& device, Bytes size, gpu::Device gpu)
      : stream_{gpu}, checker_{stream_}, memory_{gpu, gpu::exportable_size(size)}, dmabuf_{gpu, memory_} {
    std::string by_dmabuf = dmabuf_.refusal();
    if (by_dmabuf.empty()) {
      region_ = device.register_dmabuf(dmabuf_.descriptor(), memory_.data(), size);
      if (region_) return;
      by_dmabuf = std::strerror(errno);
    }
    kind_ = "nvidia-peermem";
    region_ = device.register_memory(memory_.data(), size);
    if (region_) return;
    const int error = errno;
    // Without nvidia-peermem the address is a bad one to the kernel, but the limit on locking is checked
    // first.
    if (error == ENOMEM || error == EPERM) refuse("register GPU memory with " + device.name(), error);
    throw SetupError{
        {"GPU memory cannot be registered for RDMA, so jobs would run without GPUDirect",
         "use NVIDIA's open kernel driver on Linux 5.12 or newer, or run `modprobe nvidia-peermem`"},
        fmt::format("{} refuses it as a dmabuf ({}) and through nvidia-peermem ({})", device.name(),
                    by_dmabuf, std::strerror(error))};
  }

  std::byte* data() const override { return memory_.data(); }
  const ibv_mr& region() const override { return *region_; }
  bool is_on_gpu() const override { return true; }
  std::string kind() const override { return kind_; }

  void fill(Bytes offset, Bytes size, Pattern pattern) override {
    checker_.fill(data() + offset, size, pattern);
    stream_.wait();
  }

  // A kernel that starts after the writes have completed is sure to see them.
  std::string find_wrong(Bytes offset, Bytes size, Pattern pattern) const override {
    return checker_.find_wrong(data() + offset, size, pattern);
  }

 private:
  gpu::Stream stream_;
  gpu::PatternChecker checker_;
  gpu::Memory memory_;
  gpu::Dmabuf dmabuf_;
  Owned<ibv_mr> region_;
  std::string kind_ = "dmabuf";
};

}  // namespace

MakeBuffer in_gpu_memory(const Gpu& gpu) {
  const gpu::Device opened = gpu::open(gpu);
  if (gpu::attribute(opened, cudaDevAttrGPUDirectRDMASupported) == 0)
    throw NotApplicable{"this GPU does not support GPUDirect RDMA"};
  return [opened](const Device& device, Bytes size) {
    return std::make_unique<GpuBuffer>(device, size, opened);
  };
}

}  // namespace shakedown::rdma
