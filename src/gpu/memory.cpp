#include "gpu/memory.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/error.hpp"

namespace shakedown::gpu {

Memory::Memory(Device device, Bytes size) : size_{size} {
  select(device);
  void* memory = nullptr;
  const cudaError_t status = cudaMalloc(&memory, std::max<Bytes>(size, 1));
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    throw NotRun{fmt::format("{} does not fit in the {} MiB of GPU memory still free", format_size(size),
                             free_memory(device) / MiB),
                 "stop other jobs on this GPU, or lower --size"};
  }
  check(status, "allocate GPU memory");
  memory_.reset(memory);
}

Pinning::Pinning(Device device, void* memory, Bytes size) {
  select(device);
  const cudaError_t status =
      cudaHostRegister(memory, size, cudaHostRegisterPortable | cudaHostRegisterMapped);
  if (status == cudaErrorMemoryAllocation || status == cudaErrorOperatingSystem ||
      status == cudaErrorInvalidValue || status == cudaErrorNotSupported) {
    cudaGetLastError();
    throw NotRun{
        fmt::format("cannot lock {} of host memory: {}", format_size(size), cudaGetErrorName(status)),
        "raise `ulimit -l` and the job's memory limit, or lower --size"};
  }
  check(status, "lock host memory");
  memory_.reset(memory);
  void* on_gpu = nullptr;
  check(cudaHostGetDevicePointer(&on_gpu, memory, 0), "map host memory");
  on_gpu_ = static_cast<std::byte*>(on_gpu);
}

void copy(const Stream& stream, void* to, const void* from, Bytes size) {
  check(cudaMemcpyAsync(to, from, size, cudaMemcpyDefault, stream.use()), "copy");
}

void fill(const Stream& stream, void* to, unsigned char byte, Bytes size) {
  check(cudaMemsetAsync(to, byte, size, stream.use()), "fill GPU memory");
}

}  // namespace shakedown::gpu
