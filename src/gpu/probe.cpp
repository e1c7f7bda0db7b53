#include "gpu/probe.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "gpu/device.hpp"
#include "gpu/nvml.hpp"
#include "model/serialize.hpp"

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
  gpu.sm_count = properties.multiProcessorCount;
  gpu.mig = gpu.model.find(" MIG ") != std::string::npos;
  for (int peer = 0; peer < count; ++peer) {
    if (peer == ordinal) continue;
    int accessible = 0;
    check(cudaDeviceCanAccessPeer(&accessible, ordinal, peer), "ask for peer access");
    gpu.peers.push_back({.gpu = peer, .accessible = accessible != 0, .kind = "unknown"});
  }
  return gpu;
}

double rated_memory_gb_per_s(Device device) {
  constexpr double transfers_per_clock = 2;
  return attribute(device, cudaDevAttrMemoryClockRate) * 1e3 * transfers_per_clock *
         attribute(device, cudaDevAttrGlobalMemoryBusWidth) / 8 / 1e9;
}

// Returns where the GPU's NVLinks lead. Nothing if NVML cannot reach it, which the judge reports as unknown.
std::optional<std::vector<std::string>> add_facts(Gpu& gpu, Device device) {
  try {
    const Sensors sensors{gpu};
    GpuState state = sensors.state(0);
    if (!gpu.mig) state.hbm_gb_per_s = rated_memory_gb_per_s(device);
    gpu.facts = encode(state);
    return sensors.nvlink_ends();
  } catch (const Error&) {
    return std::nullopt;
  }
}

// A link that is down on a switch stays the same kind, so that it shows as slow. A direct pair with one link
// is another kind than a pair with two, and is not a fault.
void add_nvml_facts(Probe& found) {
  bool has_switch = false;
  std::map<std::size_t, std::vector<std::string>> ends;
  for (std::size_t ordinal = 0; ordinal < found.gpus.size(); ++ordinal) {
    const auto own = add_facts(found.gpus[ordinal], Device{static_cast<int>(ordinal)});
    if (!own) continue;
    ends[ordinal] = *own;
    has_switch |= std::count(own->begin(), own->end(), "switch") > 0;
  }
  for (const auto& [ordinal, own] : ends) {
    for (PeerLink& link : found.gpus[ordinal].peers) {
      const auto direct =
          std::count(own.begin(), own.end(), found.gpus[static_cast<std::size_t>(link.gpu)].pci);
      link.kind = direct > 0 ? fmt::format("nvlink{}", direct) : has_switch ? "nvswitch" : "pcie";
    }
  }
  if (!ends.empty()) found.versions["driver"] = Sensors::driver_version();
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
  add_nvml_facts(found);
  return found;
}

}  // namespace shakedown::gpu
