#include "gpu/dmabuf.hpp"

#include <cuda.h>
#include <fmt/core.h>
#include <unistd.h>

#include "core/shared_library.hpp"

namespace shakedown::gpu {
namespace {

// The runtime has no call for this. It has loaded and started the driver by now.
struct Driver {
  SharedLibrary library{{"libcuda.so.1"}, "run on a GPU node whose NVIDIA driver is installed"};
  decltype(&cuDeviceGet) get_device = library.require("cuDeviceGet");
  decltype(&cuDeviceGetAttribute) get_attribute = library.require("cuDeviceGetAttribute");
  decltype(&cuMemGetHandleForAddressRange) get_handle = library.require("cuMemGetHandleForAddressRange");
};

const Driver& driver() {
  static const Driver loaded;
  return loaded;
}

}  // namespace

bool supports_dmabuf(Device device) {
  select(device);
  CUdevice handle = 0;
  int supported = 0;
  return driver().get_device(&handle, static_cast<int>(device)) == CUDA_SUCCESS &&
         driver().get_attribute(&supported, CU_DEVICE_ATTRIBUTE_DMA_BUF_SUPPORTED, handle) == CUDA_SUCCESS &&
         supported != 0;
}

Dmabuf::Dmabuf(Device device, const Memory& memory) {
  if (!supports_dmabuf(device)) {
    refusal_ = "the GPU's driver does not export one";
    return;
  }
  int exported = -1;
  const CUresult status = driver().get_handle(&exported, reinterpret_cast<CUdeviceptr>(memory.data()),
                                              memory.size(), CU_MEM_RANGE_HANDLE_TYPE_DMA_BUF_FD, 0);
  if (status == CUDA_SUCCESS) {
    descriptor_ = exported;
  } else {
    refusal_ = fmt::format("cuMemGetHandleForAddressRange gives error {}", static_cast<int>(status));
  }
}

Dmabuf::~Dmabuf() {
  if (descriptor_ >= 0) close(descriptor_);
}

}  // namespace shakedown::gpu
