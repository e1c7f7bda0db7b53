// The calls of CUDA's driver that export GPU memory as a dmabuf.

#include <cuda.h>
#include <unistd.h>

#include "tests/sim/runtime.hpp"
#include "tests/sim/shared_memory.hpp"

namespace shakedown::sim {

extern "C" {

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return ordinal >= 0 && ordinal < std::ssize(runtime().devices) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice device) {
  if (which != CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED) return CUDA_ERROR_INVALID_VALUE;
  *value = runtime().device(device).part.has("no_dmabuf") ? 0 : 1;
  return CUDA_SUCCESS;
}

// The file is as long as the range, and begins with its address, by which the fake verbs find it.
CUresult cuMemGetHandleForAddressRange(void* handle, CUdeviceptr start, std::size_t size,
                                       CUmemRangeHandleType /*type*/, unsigned long long /*flags*/) {
  void* memory = reinterpret_cast<void*>(start);  // NOLINT(performance-no-int-to-ptr)
  const Allocation* allocation = runtime().find(memory, size);
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  if (allocation == nullptr || allocation->ordinal == on_host || start % page != 0 || size % page != 0)
    return CUDA_ERROR_INVALID_VALUE;
  const SharedMemory file{"dmabuf", size};
  *file.data<void*>() = memory;
  *static_cast<int*>(handle) = dup(file.descriptor());
  return CUDA_SUCCESS;
}

}  // extern "C"
}  // namespace shakedown::sim
