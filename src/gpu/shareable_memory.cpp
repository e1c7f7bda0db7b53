#include "gpu/shareable_memory.hpp"

#include <cuda.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cstdint>
#include <optional>

#include "core/shared_library.hpp"
#include "model/setup_error.hpp"

namespace shakedown::gpu {
namespace {

// The runtime has no calls for this. It has loaded and started the driver by now.
struct Driver {
  SharedLibrary library{{"libcuda.so.1"}, "run on a GPU node whose NVIDIA driver is installed"};
  decltype(&cuGetErrorName) error_name = library.require("cuGetErrorName");
  decltype(&cuMemGetAllocationGranularity) granularity = library.require("cuMemGetAllocationGranularity");
  decltype(&cuMemCreate) create = library.require("cuMemCreate");
  decltype(&cuMemRelease) release = library.require("cuMemRelease");
  decltype(&cuMemExportToShareableHandle) export_handle = library.require("cuMemExportToShareableHandle");
  decltype(&cuMemImportFromShareableHandle) import_handle = library.require("cuMemImportFromShareableHandle");
  decltype(&cuMemAddressReserve) reserve = library.require("cuMemAddressReserve");
  decltype(&cuMemAddressFree) free_range = library.require("cuMemAddressFree");
  decltype(&cuMemMap) map = library.require("cuMemMap");
  decltype(&cuMemUnmap) unmap = library.require("cuMemUnmap");
  decltype(&cuMemSetAccess) set_access = library.require("cuMemSetAccess");
};

const Driver& driver() {
  static const Driver loaded;
  return loaded;
}

CUmemAllocationHandleType type_of(HandleKind kind) {
  // CU_MEM_HANDLE_TYPE_FABRIC, which CUDA 12.0's header lacks.
  constexpr unsigned fabric = 0x8;
  return kind == HandleKind::fabric ? static_cast<CUmemAllocationHandleType>(fabric)
                                    : CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
}

// The driver's codes for a stopped daemon differ by release. So, as in NCCL, the call tells what is missing.
SetupAdvice advice_for(HandleKind kind, CUresult status, bool is_creating) {
  if (kind == HandleKind::file_descriptor)
    return {"two processes cannot share this GPU's memory",
            "use a whole GPU in the default compute mode, or leave out --test-nvlink"};
  if (status == CUDA_ERROR_NOT_PERMITTED)
    return {"multi-node NVLink is not set up: the job has no IMEX channel",
            "give this user the same channel in /dev/nvidia-caps-imex-channels on every host, and run "
            "nvidia-imex there; SwitchType=switch/nvidia_imex in Slurm, or a ComputeDomain in Kubernetes, "
            "provides the channel"};
  if (is_creating)
    return {"multi-node NVLink is not set up: the driver offers no fabric handles",
            "install driver 570 or newer with nvidia-imex, and give the job an IMEX channel"};
  return {"multi-node NVLink is not set up: IMEX does not share memory between these hosts",
          "start nvidia-imex on every host, list them all in /etc/nvidia-imex/nodes_config.cfg, and check "
          "that `nvidia-imex-ctl -N` shows each as READY"};
}

}  // namespace

// It undoes as much as was done, so that a constructor may throw at any step.
struct ShareableMemory::Mapping {
  Mapping(Device device, Bytes least, HandleKind handle_kind) : kind{handle_kind} {
    select(device);
    properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.requestedHandleTypes = type_of(kind);
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, static_cast<int>(device)};
    require(driver().granularity(&granule, &properties, CU_MEM_ALLOC_GRANULARITY_RECOMMENDED),
            "cuMemGetAllocationGranularity", true);
    size = (least + granule - 1) / granule * granule;
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() {
    // Unlike cudaFree, unmapping does not wait for work that uses the memory.
    if (is_mapped) cudaDeviceSynchronize();
    if (is_mapped) driver().unmap(address, size);
    if (address != 0) driver().free_range(address, size);
    if (memory) driver().release(*memory);
    if (const int* descriptor = std::get_if<int>(&exported)) close(*descriptor);
  }

  void require(CUresult status, const char* call, bool is_creating = false) const {
    if (status == CUDA_SUCCESS) return;
    // A GPU that has failed refuses every call.
    check(cudaDeviceSynchronize(), "share GPU memory");
    if (status == CUDA_ERROR_OUT_OF_MEMORY)
      throw NotRun{fmt::format("{} finds no room for {} of GPU memory", call, format_size(size)),
                   "stop other jobs on this GPU, or lower --size"};
    const char* name = nullptr;
    driver().error_name(status, &name);
    throw SetupError{advice_for(kind, status, is_creating),
                     fmt::format("{} gives {}", call, name != nullptr ? name : "an unknown error")};
  }

  void map(CUmemGenericAllocationHandle allocation) {
    memory = allocation;
    require(driver().reserve(&address, size, granule, 0, 0), "cuMemAddressReserve");
    require(driver().map(address, size, 0, allocation, 0), "cuMemMap");
    is_mapped = true;
    const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    require(driver().set_access(address, size, &access, 1), "cuMemSetAccess");
  }

  HandleKind kind;
  CUmemAllocationProp properties{};
  std::size_t granule = 0;
  std::size_t size = 0;
  std::optional<CUmemGenericAllocationHandle> memory;
  CUdeviceptr address = 0;
  bool is_mapped = false;
  MemoryHandle exported;
};

ShareableMemory::ShareableMemory(Device device, Bytes size, HandleKind kind)
    : size_{size}, mapping_{std::make_unique<Mapping>(device, size, kind)} {
  CUmemGenericAllocationHandle memory = 0;
  mapping_->require(driver().create(&memory, mapping_->size, &mapping_->properties, 0), "cuMemCreate", true);
  mapping_->map(memory);
  MemoryHandle handle = kind == HandleKind::fabric ? MemoryHandle{} : MemoryHandle{-1};
  void* const place = std::visit([](auto& either) -> void* { return &either; }, handle);
  mapping_->require(driver().export_handle(place, memory, type_of(kind), 0), "cuMemExportToShareableHandle");
  mapping_->exported = handle;
}

ShareableMemory::ShareableMemory(Device device, Bytes size, const MemoryHandle& handle) : size_{size} {
  const int* descriptor = std::get_if<int>(&handle);
  const HandleKind kind = descriptor != nullptr ? HandleKind::file_descriptor : HandleKind::fabric;
  mapping_ = std::make_unique<Mapping>(device, size, kind);
  // The driver takes a descriptor's value, and a fabric handle's address.
  FabricHandle bytes = descriptor != nullptr ? FabricHandle{} : std::get<FabricHandle>(handle);
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  void* const given = descriptor != nullptr ? reinterpret_cast<void*>(std::intptr_t{*descriptor}) : &bytes;
  CUmemGenericAllocationHandle memory = 0;
  mapping_->require(driver().import_handle(&memory, given, type_of(kind)), "cuMemImportFromShareableHandle");
  mapping_->map(memory);
}

ShareableMemory::~ShareableMemory() = default;

std::byte* ShareableMemory::data() const {
  return reinterpret_cast<std::byte*>(mapping_->address);  // NOLINT(performance-no-int-to-ptr)
}

const MemoryHandle& ShareableMemory::handle() const { return mapping_->exported; }

}  // namespace shakedown::gpu
