#include <cuda.h>
#include <unistd.h>

#include <cstdint>
#include <optional>

#include "core/error.hpp"
#include "core/platform.hpp"
#include "core/shared_library.hpp"
#include "gpu/shareable_memory.hpp"
#include "model/setup_error.hpp"
#include "suites/copy/flow.hpp"
#include "suites/nvlink/descriptor_socket.hpp"
#include "tests/gpu/gpu_test.hpp"

namespace shakedown {
namespace {

namespace copy = suites::copy;

class RemoteEnd : public GpuTest {
 protected:
  static Host host_of_this_gpu() {
    cudaDeviceProp properties{};
    gpu::check(cudaGetDeviceProperties(&properties, 0), "read the GPU's properties");
    Host host;
    host.gpus.emplace_back().uuid = gpu::uuid_of(properties);
    return host;
  }
};

TEST_F(RemoteEnd, IsCopiedAndCheckedAndNeverBlamedOnTheDriverAlone) {
  const Host host = host_of_this_gpu();
  const Bytes size = platform::bytes_to_move(MiB);
  const gpu::Memory memory{device, size};
  const copy::RemoteEnd far{{memory.data(), size}, "node2 gpu0", Pattern{7}};
  copy::Pool pool;
  for (const copy::Method method : {copy::Method::sm, copy::Method::dma}) {
    for (const copy::Leg leg : {copy::Leg{copy::remote, 0, 0}, copy::Leg{0, copy::remote, 0}}) {
      copy::Flow flow{{method, {leg}}, host, MiB, pool, &far};
      flow.enqueue();
      flow.streams().front()->wait();
      EXPECT_EQ(gpu::PatternChecker{stream()}.find_wrong(memory.data(), size, far.pattern), "");
      EXPECT_NO_THROW(flow.check());
      try {
        flow.check();
        ADD_FAILURE() << "a destination that nothing was copied to passed";
      } catch (const WrongData& wrong) {
        EXPECT_NE(std::string{wrong.what()}.find("node2 gpu0"), std::string::npos);
        EXPECT_TRUE(wrong.suspects.empty());
      }
    }
  }
}

using Shareable = GpuTest;

TEST_F(Shareable, MemoryIsTheSameThroughItsDescriptorAndOutlivesItsOwner) {
  constexpr Bytes size = 3 * MiB + 16;
  std::optional<gpu::ShareableMemory> owned{std::in_place, device, size, gpu::HandleKind::file_descriptor};
  const suites::nvlink::DescriptorSocket sender;
  suites::nvlink::DescriptorSocket receiver;
  EXPECT_THROW(receiver.receive(), NotRun);
  sender.send(std::get<int>(owned->handle()), receiver.address());
  const gpu::ShareableMemory imported{device, size, gpu::MemoryHandle{receiver.receive()}};
  ASSERT_NE(imported.data(), owned->data());

  const gpu::PatternChecker checker{stream()};
  for (const Pattern pattern : {Pattern{1}, Pattern{2}}) {
    checker.fill(owned->data(), size, pattern);
    stream().wait();
    EXPECT_EQ(checker.find_wrong(imported.data(), size, pattern), "");
  }
  owned.reset();
  EXPECT_EQ(checker.find_wrong(imported.data(), size, Pattern{2}), "");
  EXPECT_NE(checker.find_wrong(imported.data(), size, Pattern{1}), "");
}

TEST_F(Shareable, AFabricHandleWorksOrNamesWhatImexLacks) {
  try {
    const gpu::ShareableMemory owned{device, MiB, gpu::HandleKind::fabric};
    EXPECT_NE(std::get<gpu::FabricHandle>(owned.handle()), gpu::FabricHandle{});
  } catch (const SetupError& error) {
    EXPECT_NE(error.advice.fix.find("nvidia-imex"), std::string::npos) << error.what();
  }
  EXPECT_EQ(cudaDeviceSynchronize(), cudaSuccess);
}

TEST_F(Shareable, MemoryThatDoesNotFitIsNotAFault) {
  const Bytes too_much = 2 * gpu::free_memory(device) + GiB;
  EXPECT_THROW((gpu::ShareableMemory{device, too_much, gpu::HandleKind::file_descriptor}), NotRun);
}

TEST_F(Shareable, TheDriverRefusesWhatItsManualRulesOut) {
  const SharedLibrary driver{{"libcuda.so.1"}, "install the driver"};
  const decltype(&cuMemGetAllocationGranularity) granularity =
      driver.require("cuMemGetAllocationGranularity");
  const decltype(&cuMemCreate) create = driver.require("cuMemCreate");
  const decltype(&cuMemExportToShareableHandle) export_handle =
      driver.require("cuMemExportToShareableHandle");
  const decltype(&cuMemImportFromShareableHandle) import_handle =
      driver.require("cuMemImportFromShareableHandle");
  const decltype(&cuMemAddressReserve) reserve = driver.require("cuMemAddressReserve");
  const decltype(&cuMemMap) map = driver.require("cuMemMap");
  const decltype(&cuMemSetAccess) set_access = driver.require("cuMemSetAccess");
  const decltype(&cuMemUnmap) unmap = driver.require("cuMemUnmap");
  const decltype(&cuMemAddressFree) free_range = driver.require("cuMemAddressFree");
  const decltype(&cuMemRelease) release = driver.require("cuMemRelease");

  const CUmemAllocationProp properties{.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                       .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  std::size_t granule = 0;
  ASSERT_EQ(granularity(&granule, &properties, CU_MEM_ALLOC_GRANULARITY_MINIMUM), CUDA_SUCCESS);
  const std::size_t size = 2 * granule;
  CUmemGenericAllocationHandle memory = 0;
  EXPECT_NE(create(&memory, size + 4096, &properties, 0), CUDA_SUCCESS)
      << "a size that is not whole granules";
  EXPECT_NE(create(&memory, size, &properties, 1), CUDA_SUCCESS) << "flags";
  ASSERT_EQ(create(&memory, size, &properties, 0), CUDA_SUCCESS);

  constexpr auto by_descriptor = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
  std::array<int, 2> pipe_ends{-1, -1};
  EXPECT_NE(export_handle(pipe_ends.data(), memory, by_descriptor, 0), CUDA_SUCCESS)
      << "a kind that was not asked for";
  ASSERT_EQ(pipe(pipe_ends.data()), 0);
  CUmemGenericAllocationHandle imported = 0;
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  EXPECT_NE(import_handle(&imported, reinterpret_cast<void*>(std::intptr_t{pipe_ends[0]}), by_descriptor),
            CUDA_SUCCESS)
      << "a descriptor of something else";
  for (const int end : pipe_ends) close(end);

  CUdeviceptr address = 0;
  EXPECT_NE(reserve(&address, size, 3 * granule, 0, 0), CUDA_SUCCESS)
      << "an alignment that is no power of two";
  ASSERT_EQ(reserve(&address, size, granule, 0, 0), CUDA_SUCCESS);
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  EXPECT_NE(set_access(address, size, &access, 1), CUDA_SUCCESS) << "a range that is not mapped";
  EXPECT_NE(map(address, granule, granule, memory, 0), CUDA_SUCCESS) << "an offset";
  ASSERT_EQ(map(address, size, 0, memory, 0), CUDA_SUCCESS);
  EXPECT_NE(map(address, size, 0, memory, 0), CUDA_SUCCESS) << "a range that is mapped already";
  EXPECT_EQ(set_access(address, size, &access, 1), CUDA_SUCCESS);
  EXPECT_NE(unmap(address, granule), CUDA_SUCCESS) << "part of a mapping";
  EXPECT_EQ(release(memory), CUDA_SUCCESS);
  EXPECT_EQ(unmap(address, size), CUDA_SUCCESS);
  EXPECT_NE(free_range(address, granule), CUDA_SUCCESS) << "part of a range";
  EXPECT_EQ(free_range(address, size), CUDA_SUCCESS);
}

}  // namespace
}  // namespace shakedown
