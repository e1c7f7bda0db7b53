// The calls of CUDA's driver that share GPU memory between processes. They refuse what cuda.h says that they
// refuse; tests/gpu checks that.

#include <cuda.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <map>
#include <memory>

#include "tests/sim/rack.hpp"
#include "tests/sim/runtime.hpp"
#include "tests/sim/shared_memory.hpp"
#include "tests/sim/stand_ins.hpp"

namespace shakedown::sim {
namespace {

constexpr std::size_t granule = 2 * MiB;
constexpr unsigned fabric_type = 0x8;
constexpr const char* file_kind = "gpu-memory";

// It follows the bytes of an allocation in their file.
struct Label {
  int host;
  int gpu;
  pid_t owner;
  unsigned handle_types;
};

struct FabricHandle {
  pid_t owner;
  int descriptor;
};

struct Physical {
  std::unique_ptr<SharedMemory> file;
  std::size_t size = 0;
  bool came_over_the_fabric = false;

  Label& label() const { return *reinterpret_cast<Label*>(file->data() + size); }
  Part gpu() const { return {label().host, gpu_part(label().gpu)}; }
};

struct Range {
  std::size_t size = 0;
  std::shared_ptr<Physical> mapped;
};

std::map<CUmemGenericAllocationHandle, std::shared_ptr<Physical>> handles;
std::map<CUdeviceptr, Range> ranges;

char* as_pointer(CUdeviceptr address) {
  return reinterpret_cast<char*>(address);  // NOLINT(performance-no-int-to-ptr)
}

bool is_a_gpu(const CUmemLocation& location) {
  return location.type == CU_MEM_LOCATION_TYPE_DEVICE && location.id >= 0 &&
         location.id < std::ssize(runtime().devices);
}

const Part& current_gpu() { return runtime().device(runtime().current).part; }
bool has_imex_channel(const Part& gpu) { return scenario().hosts_per_rack > 0 && !gpu.has("no_imex"); }

CUresult keep(CUmemGenericAllocationHandle* handle, Physical memory) {
  static CUmemGenericAllocationHandle last = 0;
  handles[*handle = ++last] = std::make_shared<Physical>(std::move(memory));
  return CUDA_SUCCESS;
}

Range* whole_range(CUdeviceptr address, std::size_t size) {
  const auto found = ranges.find(address);
  return found != ranges.end() && found->second.size == size ? &found->second : nullptr;
}

void* reserve(void* at, std::size_t size) {
  return mmap(at, size, PROT_NONE,
              MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (at != nullptr ? MAP_FIXED : 0), -1, 0);
}

}  // namespace

extern "C" {

CUresult cuGetErrorName(CUresult status, const char** name) {
  static const std::map<CUresult, const char*> names{{CUDA_ERROR_INVALID_VALUE, "CUDA_ERROR_INVALID_VALUE"},
                                                     {CUDA_ERROR_INVALID_DEVICE, "CUDA_ERROR_INVALID_DEVICE"},
                                                     {CUDA_ERROR_NOT_PERMITTED, "CUDA_ERROR_NOT_PERMITTED"},
                                                     {CUDA_ERROR_NOT_SUPPORTED, "CUDA_ERROR_NOT_SUPPORTED"}};
  *name = names.contains(status) ? names.at(status) : nullptr;
  return *name != nullptr ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemGetAllocationGranularity(std::size_t* size, const CUmemAllocationProp* properties,
                                       CUmemAllocationGranularity_flags /*option*/) {
  *size = granule;
  return is_a_gpu(properties->location) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, std::size_t size,
                     const CUmemAllocationProp* properties, unsigned long long flags) {
  if (size == 0 || size % granule != 0 || flags != 0 || properties->type != CU_MEM_ALLOCATION_TYPE_PINNED)
    return CUDA_ERROR_INVALID_VALUE;
  if (!is_a_gpu(properties->location)) return CUDA_ERROR_INVALID_DEVICE;
  const Device& device = runtime().device(properties->location.id);
  const auto types = static_cast<unsigned>(properties->requestedHandleTypes);
  if ((types & fabric_type) != 0 && !has_imex_channel(device.part)) return CUDA_ERROR_NOT_PERMITTED;
  std::size_t free = 0;
  std::size_t total = 0;
  cudaMemGetInfo(&free, &total);
  if (size > free) return CUDA_ERROR_OUT_OF_MEMORY;
  Physical memory{std::make_unique<SharedMemory>(file_kind, size + sizeof(Label)), size};
  memory.label() = {this_host(), device.index, getpid(), types};
  return keep(handle, std::move(memory));
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  return handles.erase(handle) == 1 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemExportToShareableHandle(void* shareable, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags) {
  if (!handles.contains(handle) || flags != 0) return CUDA_ERROR_INVALID_VALUE;
  const Physical& memory = *handles[handle];
  if ((memory.label().handle_types & static_cast<unsigned>(type)) == 0) return CUDA_ERROR_INVALID_VALUE;
  if (type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR) {
    *static_cast<int*>(shareable) = fcntl(memory.file->descriptor(), F_DUPFD_CLOEXEC, 0);
    return CUDA_SUCCESS;
  }
  if (memory.gpu().has("imex_stopped")) return CUDA_ERROR_NOT_SUPPORTED;
  const FabricHandle exported{getpid(), memory.file->descriptor()};
  std::memcpy(shareable, &exported, sizeof exported);
  return CUDA_SUCCESS;
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* shareable,
                                        CUmemAllocationHandleType type) {
  const bool is_fabric = static_cast<unsigned>(type) == fabric_type;
  if (is_fabric && !has_imex_channel(current_gpu())) return CUDA_ERROR_NOT_PERMITTED;
  FabricHandle source{getpid(), static_cast<int>(reinterpret_cast<std::intptr_t>(shareable))};
  if (is_fabric) std::memcpy(&source, shareable, sizeof source);
  Physical memory{SharedMemory::open(file_kind, source.owner, source.descriptor), 0, is_fabric};
  if (!memory.file) return CUDA_ERROR_INVALID_VALUE;
  memory.size = memory.file->size() - sizeof(Label);
  if (memory.label().host != this_host() && (!is_fabric || !share_a_domain(current_gpu(), memory.gpu())))
    return CUDA_ERROR_NOT_SUPPORTED;
  return keep(handle, std::move(memory));
}

CUresult cuMemAddressReserve(CUdeviceptr* address, std::size_t size, std::size_t alignment,
                             CUdeviceptr /*hint*/, unsigned long long flags) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  if (size == 0 || size % page != 0 || (alignment & (alignment - 1)) != 0 || flags != 0)
    return CUDA_ERROR_INVALID_VALUE;
  void* const range = reserve(nullptr, size);
  if (range == MAP_FAILED) return CUDA_ERROR_OUT_OF_MEMORY;
  ranges[*address = reinterpret_cast<CUdeviceptr>(range)] = {size};
  return CUDA_SUCCESS;
}

CUresult cuMemAddressFree(CUdeviceptr address, std::size_t size) {
  const Range* range = whole_range(address, size);
  if (range == nullptr || range->mapped) return CUDA_ERROR_INVALID_VALUE;
  munmap(as_pointer(address), size);
  ranges.erase(address);
  return CUDA_SUCCESS;
}

CUresult cuMemMap(CUdeviceptr address, std::size_t size, std::size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
  Range* range = whole_range(address, size);
  if (range == nullptr || range->mapped || !handles.contains(handle) || size != handles[handle]->size ||
      offset != 0 || flags != 0)
    return CUDA_ERROR_INVALID_VALUE;
  range->mapped = handles[handle];
  const void* const mapped = mmap(as_pointer(address), size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                                  range->mapped->file->descriptor(), 0);
  return mapped == MAP_FAILED ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

// Until this call, no kernel reaches the memory.
CUresult cuMemSetAccess(CUdeviceptr address, std::size_t size, const CUmemAccessDesc* access,
                        std::size_t count) {
  const Range* range = whole_range(address, size);
  if (range == nullptr || !range->mapped || count != 1) return CUDA_ERROR_INVALID_VALUE;
  if (!is_a_gpu(access->location)) return CUDA_ERROR_INVALID_DEVICE;
  const Physical& memory = *range->mapped;
  Allocation allocation{
      .bytes = size, .ordinal = access->location.id, .version = runtime().next_version++, .is_shared = true};
  if (memory.label().host != this_host() || memory.label().gpu != runtime().device(access->location.id).index)
    allocation.remote_gpu = memory.gpu();
  if (memory.came_over_the_fabric) allocation.lender = memory.label().owner;
  runtime().allocations[as_pointer(address)] = allocation;
  return CUDA_SUCCESS;
}

CUresult cuMemUnmap(CUdeviceptr address, std::size_t size) {
  Range* range = whole_range(address, size);
  if (range == nullptr || !range->mapped) return CUDA_ERROR_INVALID_VALUE;
  runtime().allocations.erase(as_pointer(address));
  forget_scales(as_pointer(address), size);
  reserve(as_pointer(address), size);
  range->mapped.reset();
  return CUDA_SUCCESS;
}

}  // extern "C"
}  // namespace shakedown::sim
