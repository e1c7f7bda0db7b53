#include "gpu/device.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "core/error.hpp"
#include "kernels/refusal.hpp"

namespace shakedown::gpu {
namespace {

constexpr std::size_t most_peers = 8;

// Null unless the error comes from how the host is set up.
const char* setup_fix_for(cudaError_t status) {
  switch (status) {
    case cudaErrorInsufficientDriver:
    case cudaErrorStubLibrary:
    case cudaErrorSystemDriverMismatch:
    case cudaErrorUnsupportedPtxVersion:
    case cudaErrorCallRequiresNewerDriver:
    case cudaErrorCompatNotSupportedOnDevice:
    case cudaErrorJitCompilerNotFound:
      return "run on a GPU node whose NVIDIA driver is loaded and as new as this build's CUDA";
    case cudaErrorNoDevice:
      return "check nvidia-smi and CUDA_VISIBLE_DEVICES";
    case cudaErrorSystemNotReady:
      return "start nvidia-fabricmanager";
    case cudaErrorMemoryAllocation:
      return "stop other jobs on this GPU, or lower --size";
    case cudaErrorDevicesUnavailable:
      return "stop the process that holds this GPU in exclusive mode";
    case cudaErrorMpsConnectionFailed:
    case cudaErrorMpsServerNotReady:
    case cudaErrorMpsMaxClientsReached:
    case cudaErrorMpsMaxConnectionsReached:
      return "stop this host's MPS daemon";
    case cudaErrorDeviceNotLicensed:
      return "check this virtual GPU's licence";
    case cudaErrorNoKernelImageForDevice:
      return "build with this GPU in CMAKE_CUDA_ARCHITECTURES";
    default:
      return nullptr;
  }
}

std::map<std::string, Device> list_devices() {
  int count = 0;
  check(cudaGetDeviceCount(&count), "list the GPUs");
  std::map<std::string, Device> devices;
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, ordinal), "read a GPU's properties");
    devices.emplace(uuid_of(properties), Device{ordinal});
  }
  return devices;
}

// CUDA has no call that lists them.
std::map<Device, std::set<Device>>& enabled_peers() {
  static std::map<Device, std::set<Device>> peers;
  return peers;
}

}  // namespace

void check(cudaError_t status, const char* action) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // Or the next launch would report it again.
  const std::string cause = fmt::format("cannot {}: {}", action, cudaGetErrorName(status));
  if (const char* fix = setup_fix_for(status)) throw NotRun{cause, fix};
  if (kernels::is_refusal(status)) throw Error{cause, kernels::fix_for_refusal};
  throw HardwareFault{cause, "look for Xid lines in this node's kernel log"};
}

std::string uuid_of(const cudaDeviceProp& properties) {
  std::string uuid = "GPU";
  for (int at = 0; at < 16; ++at) {
    if (at == 0 || at == 4 || at == 6 || at == 8 || at == 10) uuid += '-';
    uuid += fmt::format("{:02x}", static_cast<unsigned char>(properties.uuid.bytes[at]));
  }
  return uuid;
}

Device open(const Gpu& gpu) {
  static const std::map<std::string, Device> devices = list_devices();
  const auto found = devices.find(gpu.uuid);
  if (found == devices.end()) {
    throw HardwareFault{fmt::format("CUDA no longer offers {} ({})", gpu_part(gpu.index), gpu.uuid),
                        "look for Xid 79 (fallen off the bus) in this node's kernel log"};
  }
  select(found->second);
  return found->second;
}

void select(Device device) { check(cudaSetDevice(static_cast<int>(device)), "select the GPU"); }

int attribute(Device device, cudaDeviceAttr which) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, which, static_cast<int>(device)), "read a GPU attribute");
  return value;
}

Bytes free_memory(Device device) {
  select(device);
  Bytes free = 0;
  Bytes total = 0;
  check(cudaMemGetInfo(&free, &total), "read the free GPU memory");
  return free;
}

void enable_peer_access(Device from, Device to) {
  if (from == to || enabled_peers()[from].contains(to)) return;
  int possible = 0;
  check(cudaDeviceCanAccessPeer(&possible, static_cast<int>(from), static_cast<int>(to)),
        "ask for peer access");
  if (possible == 0) throw NotApplicable{"these GPUs have no peer access"};
  select(from);
  const cudaError_t status = cudaDeviceEnablePeerAccess(static_cast<int>(to), 0);
  if (status == cudaErrorTooManyPeers || status == cudaErrorPeerAccessAlreadyEnabled)
    cudaGetLastError();  // Or the next launch would report it.
  if (status == cudaErrorTooManyPeers) throw NotApplicable{"this GPU can have no more peers at once"};
  if (status != cudaErrorPeerAccessAlreadyEnabled) check(status, "enable peer access");
  enabled_peers()[from].insert(to);
}

void make_room_for_peers() {
  auto& enabled = enabled_peers();
  if (std::none_of(enabled.begin(), enabled.end(),
                   [](const auto& gpu) { return gpu.second.size() >= most_peers; }))
    return;
  for (const auto& [from, peers] : std::exchange(enabled, {})) {
    select(from);
    for (const Device to : peers)
      check(cudaDeviceDisablePeerAccess(static_cast<int>(to)), "disable peer access");
  }
}

}  // namespace shakedown::gpu
