// The part of the CUDA runtime that Shakedown uses. It refuses what CUDA refuses; tests/gpu checks that.

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <utility>

#include "tests/sim/network_users.hpp"
#include "tests/sim/runtime.hpp"
#include "tests/sim/stand_ins.hpp"

namespace shakedown::sim {
namespace {

bool exists(int ordinal) { return ordinal >= 0 && ordinal < static_cast<int>(runtime().devices.size()); }

std::size_t capacity(const Device& device) {
  return static_cast<std::size_t>(
             device.part.value("memory_mib", static_cast<double>(scenario().platform.memory_gib * 1024))) *
         MiB;
}

cudaError_t allocate(void** memory, std::size_t bytes, int ordinal) {
  *memory =
      mmap(nullptr, bytes + 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (*memory == MAP_FAILED) return runtime().fail(cudaErrorMemoryAllocation);
  runtime().allocations[static_cast<char*>(*memory)] = {bytes, ordinal, runtime().next_version++};
  return cudaSuccess;
}

void wait_for_kernels() {
  while (runtime().has_stuck_kernel) pause();
}

cudaError_t release(void* memory, bool is_on_host) {
  if (memory == nullptr) return cudaSuccess;
  const auto found = runtime().allocations.find(static_cast<char*>(memory));
  if (found == runtime().allocations.end() || found->second.is_registered ||
      (found->second.ordinal == on_host) != is_on_host)
    return runtime().fail(cudaErrorInvalidValue);
  wait_for_kernels();
  end_network_use();
  if (!is_on_host) runtime().device(found->second.ordinal).allocated -= found->second.bytes;
  forget_scales(memory, found->second.bytes);
  munmap(memory, found->second.bytes + 1);
  runtime().allocations.erase(found);
  return cudaSuccess;
}

// Once the host has waited, it may write to its memory unseen.
cudaError_t wait_until(double time) {
  wait_for_kernels();
  virtual_time() = std::max(virtual_time(), time);
  for (auto& [start, allocation] : runtime().allocations) {
    if (allocation.ordinal == on_host || allocation.is_shared) allocation.version = runtime().next_version++;
  }
  return runtime().sticky_error;
}

}  // namespace

extern "C" {

const char* cudaGetErrorName(cudaError_t status) {
  static const std::map<cudaError_t, const char*> names{
      {cudaSuccess, "cudaSuccess"},
      {cudaErrorInvalidValue, "cudaErrorInvalidValue"},
      {cudaErrorMemoryAllocation, "cudaErrorMemoryAllocation"},
      {cudaErrorNoDevice, "cudaErrorNoDevice"},
      {cudaErrorInvalidDevice, "cudaErrorInvalidDevice"},
      {cudaErrorInvalidResourceHandle, "cudaErrorInvalidResourceHandle"},
      {cudaErrorIllegalAddress, "cudaErrorIllegalAddress"},
      {cudaErrorTooManyPeers, "cudaErrorTooManyPeers"},
      {cudaErrorPeerAccessNotEnabled, "cudaErrorPeerAccessNotEnabled"},
      {cudaErrorHostMemoryAlreadyRegistered, "cudaErrorHostMemoryAlreadyRegistered"},
      {cudaErrorNotReady, "cudaErrorNotReady"},
      {cudaErrorLaunchFailure, "cudaErrorLaunchFailure"}};
  return names.contains(status) ? names.at(status) : "cudaErrorUnknown";
}

cudaError_t cudaGetLastError() { return std::exchange(runtime().last_error, runtime().sticky_error); }

cudaError_t cudaDriverGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  *count = static_cast<int>(runtime().devices.size());
  return *count > 0 ? cudaSuccess : runtime().fail(cudaErrorNoDevice);
}

cudaError_t cudaSetDevice(int ordinal) {
  if (!exists(ordinal)) return runtime().fail(cudaErrorInvalidDevice);
  runtime().current = ordinal;
  return cudaSuccess;
}

cudaError_t cudaGetDevice(int* ordinal) {
  *ordinal = runtime().current;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int ordinal) {
  if (!exists(ordinal)) return runtime().fail(cudaErrorInvalidDevice);
  const Device& device = runtime().device(ordinal);
  *properties = {};
  (scenario().platform.gpu_model + (device.part.has("mig") ? " MIG 3g.40gb" : ""))
      .copy(properties->name, sizeof properties->name - 1);
  std::string digits = uuid_of(device.index).substr(4);
  std::erase(digits, '-');
  for (std::size_t at = 0; at < 16; ++at)
    properties->uuid.bytes[at] = static_cast<char>(std::stoi(digits.substr(2 * at, 2), nullptr, 16));
  const std::string& pci = machine().unseen_gpus.at(static_cast<std::size_t>(device.index)).pci;
  properties->pciDomainID = std::stoi(pci, nullptr, 16);
  properties->pciBusID = std::stoi(pci.substr(pci.size() - 7), nullptr, 16);
  properties->pciDeviceID = std::stoi(pci.substr(pci.size() - 4), nullptr, 16);
  properties->totalGlobalMem = capacity(device);
  properties->l2CacheSize = 50 << 20;
  properties->multiProcessorCount = scenario().platform.sms;
  properties->major = scenario().platform.compute_capability / 10;
  return cudaSuccess;
}

cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr which, int ordinal) {
  cudaDeviceProp properties{};
  if (const cudaError_t status = cudaGetDeviceProperties(&properties, ordinal)) return status;
  const std::map<cudaDeviceAttr, int> values{
      {cudaDevAttrMultiProcessorCount, properties.multiProcessorCount},
      {cudaDevAttrMemoryClockRate, static_cast<int>(scenario().platform.hbm_gb_per_s / 0.9 / 1280 * 1e6)},
      {cudaDevAttrGlobalMemoryBusWidth, 5120},
      {cudaDevAttrIntegrated, 0},
      {cudaDevAttrPageableMemoryAccessUsesHostPageTables, scenario().platform.c2c_links > 0 ? 1 : 0},
      {cudaDevAttrGPUDirectRDMASupported, 1},
      {cudaDevAttrL2CacheSize, properties.l2CacheSize},
      {cudaDevAttrComputeCapabilityMajor, properties.major},
      {cudaDevAttrComputeCapabilityMinor, properties.minor}};
  if (!values.contains(which)) return runtime().fail(cudaErrorInvalidValue);
  *value = values.at(which);
  return cudaSuccess;
}

cudaError_t cudaDeviceCanAccessPeer(int* possible, int ordinal, int peer) {
  if (!exists(ordinal) || !exists(peer)) return runtime().fail(cudaErrorInvalidDevice);
  const auto is_cut_off = [](int end) {
    return runtime().device(end).part.has("no_peer_access") || runtime().device(end).part.has("mig");
  };
  *possible = ordinal != peer && !is_cut_off(ordinal) && !is_cut_off(peer);
  return cudaSuccess;
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
  int possible = 0;
  if (flags != 0) return runtime().fail(cudaErrorInvalidValue);
  if (cudaDeviceCanAccessPeer(&possible, runtime().current, peer) != cudaSuccess || possible == 0)
    return runtime().fail(cudaErrorInvalidDevice);
  std::set<int>& peers = runtime().device(runtime().current).peers;
  if (peers.contains(peer)) return runtime().fail(cudaErrorPeerAccessAlreadyEnabled);
  if (!scenario().platform.has_nvswitch && peers.size() == 8) return runtime().fail(cudaErrorTooManyPeers);
  peers.insert(peer);
  return cudaSuccess;
}

cudaError_t cudaDeviceDisablePeerAccess(int peer) {
  if (!exists(peer)) return runtime().fail(cudaErrorInvalidDevice);
  return runtime().device(runtime().current).peers.erase(peer) == 1
             ? cudaSuccess
             : runtime().fail(cudaErrorPeerAccessNotEnabled);
}

cudaError_t cudaMemGetInfo(std::size_t* free, std::size_t* total) {
  const Device& device = runtime().device(runtime().current);
  *total = capacity(device);
  *free = *total - device.allocated;
  return runtime().sticky_error;
}

cudaError_t cudaMalloc(void** memory, std::size_t bytes) {
  Device& device = runtime().device(runtime().current);
  if (bytes > capacity(device) - device.allocated) return runtime().fail(cudaErrorMemoryAllocation);
  const cudaError_t status = allocate(memory, bytes, runtime().current);
  if (status == cudaSuccess) device.allocated += bytes;
  return status;
}

cudaError_t cudaHostAlloc(void** memory, std::size_t bytes, unsigned /*flags*/) {
  return allocate(memory, bytes, on_host);
}
cudaError_t cudaFree(void* memory) { return release(memory, false); }
cudaError_t cudaFreeHost(void* memory) { return release(memory, true); }

cudaError_t cudaHostRegister(void* memory, std::size_t bytes, unsigned /*flags*/) {
  if (memory == nullptr || bytes == 0) return runtime().fail(cudaErrorInvalidValue);
  const char* start = static_cast<char*>(memory);
  auto& allocations = runtime().allocations;
  if (runtime().is_inside_an_allocation(memory) ||
      allocations.lower_bound(start) != allocations.lower_bound(start + bytes))
    return runtime().fail(cudaErrorHostMemoryAlreadyRegistered);
  const Part& part = runtime().device(runtime().current).part;
  if (part.has("lockable_kib") && static_cast<double>(bytes) > 1024 * part.value("lockable_kib", 0))
    return runtime().fail(cudaErrorOperatingSystem);
  allocations[start] = {.bytes = bytes, .version = runtime().next_version++, .is_registered = true};
  return cudaSuccess;
}

cudaError_t cudaHostUnregister(void* memory) {
  const auto found = runtime().allocations.find(static_cast<char*>(memory));
  if (found == runtime().allocations.end() || !found->second.is_registered)
    return runtime().fail(cudaErrorHostMemoryNotRegistered);
  forget_scales(memory, found->second.bytes);
  runtime().allocations.erase(found);
  return cudaSuccess;
}

cudaError_t cudaHostGetDevicePointer(void** on_gpu, void* memory, unsigned flags) {
  const Allocation* allocation = runtime().find(memory, 1);
  if (flags != 0 || allocation == nullptr || allocation->ordinal != on_host)
    return runtime().fail(cudaErrorInvalidValue);
  *on_gpu = memory;
  return cudaSuccess;
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind /*kind*/,
                            cudaStream_t handle) {
  CUstream_st& stream = runtime().resolve(handle);
  double end = 0;
  const cudaError_t status = transfer(stream, to, from, bytes, false, end);
  spend(stream, end - stream.time);
  return status;
}

cudaError_t cudaMemsetAsync(void* to, int byte, std::size_t bytes, cudaStream_t stream) {
  if (bytes > 0 && runtime().find(to, bytes) == nullptr) return runtime().fail(cudaErrorInvalidValue);
  return launch(stream,
                {.name = "memset",
                 .writes = {{to, bytes}},
                 .arguments = {static_cast<std::uint64_t>(byte)},
                 .trusted = true},
                [&] { std::memset(to, byte, bytes); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = new CUstream_st{.ordinal = runtime().current};
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return cudaSuccess;
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) { return wait_until(runtime().resolve(stream).time); }
cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return runtime().has_stuck_kernel ? cudaErrorNotReady : cudaStreamSynchronize(stream);
}
cudaError_t cudaDeviceSynchronize() { return wait_until(runtime().latest_time); }

cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) {
  *event = new CUevent_st{.ordinal = runtime().current, .timing = (flags & cudaEventDisableTiming) == 0};
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t handle) {
  CUstream_st& stream = runtime().resolve(handle);
  if (event->ordinal != stream.ordinal) return runtime().fail(cudaErrorInvalidResourceHandle);
  spend(stream, 0);
  event->time = stream.time;
  return runtime().sticky_error;
}

cudaError_t cudaStreamWaitEvent(cudaStream_t handle, cudaEvent_t event, unsigned /*flags*/) {
  CUstream_st& stream = runtime().resolve(handle);
  stream.time = std::max(stream.time, event->time.value_or(0));
  return runtime().sticky_error;
}

cudaError_t cudaEventSynchronize(cudaEvent_t event) { return wait_until(event->time.value_or(0)); }
// The virtual clock stands still between calls, so only a host that keeps asking lets it run on.
cudaError_t cudaEventQuery(cudaEvent_t event) {
  constexpr int patience = 100;
  static std::pair<double, int> asked;
  asked = {virtual_time(), asked.first == virtual_time() ? asked.second + 1 : 0};
  if (event->time > virtual_time() && asked.second < patience) return cudaErrorNotReady;
  return cudaEventSynchronize(event);
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  if (!start->timing || !end->timing || !start->time || !end->time || start->ordinal != end->ordinal) {
    return runtime().fail(cudaErrorInvalidResourceHandle);
  }
  if (std::max(*start->time, *end->time) > virtual_time()) return cudaErrorNotReady;
  *milliseconds = static_cast<float>((*end->time - *start->time) * 1e3 * noise_factor());
  return runtime().sticky_error;
}

}  // extern "C"
}  // namespace shakedown::sim
