#include "gpu/probe.hpp"

#include <fmt/core.h>

#include <array>

#include "core/error.hpp"
#include "gpu/device.hpp"

namespace shakedown::gpu {
namespace {

Gpu describe(int ordinal, int count) {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, ordinal), "read a GPU's properties");
  Gpu gpu;
  gpu.pci = fmt::format("{:04x}:{:02x}:{:02x}.0", static_cast<unsigned>(properties.pciDomainID),
                        properties.pciBusID, properties.pciDeviceID);
  gpu.model = properties.name;
  gpu.uuid = uuid_of(properties);
  gpu.memory = properties.totalGlobalMem;
  gpu.l2_cache = static_cast<Bytes>(properties.l2CacheSize);
  gpu.compute_capability = properties.major * 10 + properties.minor;
  gpu.mig = gpu.model.find(" MIG ") != std::string::npos;
  for (int peer = 0; peer < count; ++peer) {
    if (peer == ordinal) continue;
    int accessible = 0;
    check(cudaDeviceCanAccessPeer(&accessible, ordinal, peer), "ask for peer access");
    gpu.peers.push_back({.gpu = peer, .accessible = accessible != 0, .kind = "unknown"});
  }
  return gpu;
}

}  // namespace

Probe probe() {
  Probe found;
  try {
    int count = 0;
    check(cudaGetDeviceCount(&count), "list the GPUs");
    for (int ordinal = 0; ordinal < count; ++ordinal) found.gpus.push_back(describe(ordinal, count));
    int version = 0;
    check(cudaDriverGetVersion(&version), "read the driver's version");
    found.versions["cuda_driver"] = fmt::format("{}.{}", version / 1000, version % 1000 / 10);
  } catch (const Error& error) {
    return {.no_gpu_reason = error.what()};
  }
  return found;
}

}  // namespace shakedown::gpu
