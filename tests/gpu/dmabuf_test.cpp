#include "gpu/dmabuf.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>

#include "gpu/pattern_checker.hpp"
#include "gpu_test.hpp"

namespace shakedown {
namespace {

using DmabufTest = GpuTest;

// It needs no adapter: this is all that the rdma suite asks of the GPU.
TEST_F(DmabufTest, GpuMemoryIsExportedWholeAndStaysUsable) {
  RecordProperty("gpudirect_rdma", gpu::attribute(device, cudaDevAttrGPUDirectRDMASupported));
  if (!gpu::supports_dmabuf(device)) GTEST_SKIP() << "needs NVIDIA's open kernel driver";
  const gpu::PatternChecker checker{stream()};
  for (const Bytes wanted : {Bytes{4104}, 32 * MiB}) {
    const gpu::Memory memory{device, gpu::exportable_size(wanted)};
    int descriptor = -1;
    {
      const gpu::Dmabuf dmabuf{device, memory};
      ASSERT_EQ(dmabuf.refusal(), "");
      descriptor = dmabuf.descriptor();
      const std::string file = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor));
      EXPECT_NE(file.find("dmabuf"), std::string::npos) << file;
      EXPECT_EQ(lseek(descriptor, 0, SEEK_END), static_cast<off_t>(memory.size()));
      checker.fill(memory.data(), wanted, {7});
      EXPECT_EQ(checker.find_wrong(memory.data(), wanted, {7}), "");
    }
    EXPECT_EQ(fcntl(descriptor, F_GETFD), -1);
  }
}

}  // namespace
}  // namespace shakedown
