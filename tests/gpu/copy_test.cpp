#include "kernels/copy.hpp"

#include <random>

#include "core/platform.hpp"
#include "gpu/pattern_checker.hpp"
#include "gpu/timer.hpp"
#include "kernels/chase.hpp"
#include "kernels/collective_data.hpp"
#include "tests/gpu/gpu_test.hpp"
#include "topology/host_buffer.hpp"

namespace shakedown {
namespace {

using Copy = GpuTest;
using PatternCheck = GpuTest;
using Timing = GpuTest;

TEST_F(Copy, MovesAnySizeAtAnyAlignmentAndTouchesNothingElse) {
  constexpr Bytes room = 20'000;
  std::vector<unsigned char> source(room);
  fill_on_host(source.data(), room, Pattern{7});
  const gpu::Memory from = gpu::upload<unsigned char>(stream(), source);
  const gpu::Memory to{device, room};
  std::mt19937 random{1};
  for (Bytes shifts = 0; shifts < 2 * 16 * 16; ++shifts) {
    const Bytes from_offset = shifts % 16;
    const Bytes to_offset = shifts / 16 % 16;
    const Bytes size = shifts < 256 ? random() % 48 : room - 16 - random() % 9000;
    gpu::fill(stream(), to.data(), 0xee, room);
    const kernels::Transfer transfer{to.data() + to_offset, from.data() + from_offset, size};
    const kernels::CopyShape shape =
        std::array<kernels::CopyShape, 3>{{{}, {.most_blocks = 2}, {.passes = 3}}}.at(random() % 3);
    ASSERT_EQ(kernels::copy(&transfer, 1, stream().use(), shape), cudaSuccess);
    std::vector<unsigned char> expected(room, 0xee);
    std::copy_n(source.data() + from_offset, size, expected.data() + to_offset);
    ASSERT_TRUE(gpu::download(stream(), to.data<unsigned char>(), room) == expected)
        << size << " bytes, " << from_offset << " to " << to_offset;
  }
}

TEST_F(Copy, TheBulkEngineMovesAnySizeToAndFromTheHostAndTouchesNothingElse) {
  if (gpu::attribute(device, cudaDevAttrComputeCapabilityMajor) < 9)
    GTEST_SKIP() << "needs compute capability 9.0";
  constexpr Bytes room = MiB;
  const gpu::Memory source{device, room};
  const gpu::Memory target{device, room};
  const topology::HostBuffer host{room, 0};
  const gpu::Pinning pinning{device, host.data(), room};
  std::byte* const on_host = pinning.on_gpu();
  for (const auto& [to, from] :
       {std::pair{target.data(), source.data()}, {on_host, source.data()}, {target.data(), on_host}}) {
    gpu::PatternChecker{stream()}.fill(from, room, Pattern{7});
    for (const Bytes size : std::array<Bytes, 10>{0, 1, 15, 16, 17, 2047, 2048, 2049, 70'001, room - 17}) {
      gpu::fill(stream(), to, 0xee, room);
      ASSERT_EQ(kernels::bulk_copy({to + 16, from, size}, stream().use()), cudaSuccess);
      std::vector<unsigned char> expected(room, 0xee);
      fill_on_host(expected.data() + 16, size, Pattern{7});
      ASSERT_TRUE(gpu::download(stream(), reinterpret_cast<unsigned char*>(to), room) == expected)
          << size << " bytes";
    }
  }
  EXPECT_EQ(kernels::bulk_copy({target.data() + 1, source.data(), 32}, stream().use()),
            cudaErrorInvalidValue);
}

// Other GPUs than Blackwell ignore the hint.
TEST_F(Copy, IsRightWhenScheduledForNvlink) {
  const gpu::PatternChecker checker{stream()};
  const gpu::Memory from{device, MiB + 5};
  const gpu::Memory to{device, from.size()};
  checker.fill(from.data(), from.size(), Pattern{1});
  checker.fill(to.data(), to.size(), Pattern{1}.poison());
  const kernels::Transfer transfer{to.data(), from.data(), to.size()};
  ASSERT_EQ(kernels::copy(&transfer, 1, stream().use(), {.schedules_for_nvlink = true}), cudaSuccess);
  EXPECT_EQ(checker.find_wrong(to.data(), to.size(), Pattern{1}), "");
}

TEST_F(Copy, CarriesManyTransfersOfDifferentSizesInOneCall) {
  const gpu::PatternChecker checker{stream()};
  std::vector<gpu::Memory> buffers;
  std::vector<kernels::Transfer> transfers;
  for (Bytes index = 0; index < 19; ++index) {
    const Bytes size = 1 + index * 4099;
    void* from = buffers.emplace_back(device, size).data();
    void* to = buffers.emplace_back(device, size).data();
    checker.fill(from, size, Pattern{index});
    checker.fill(to, size, Pattern{index}.poison());
    transfers.push_back({to, from, size});
  }
  for (const unsigned passes : {1U, 2U}) {
    ASSERT_EQ(kernels::copy(transfers.data(), transfers.size(), stream().use(), {.passes = passes}),
              cudaSuccess);
    for (Bytes index = 0; index < transfers.size(); ++index) {
      const kernels::Transfer& done = transfers[index];
      EXPECT_EQ(checker.find_wrong(done.to, done.bytes, Pattern{index}), "");
      checker.fill(done.to, done.bytes, Pattern{index}.poison());
    }
  }
}

TEST_F(Copy, ReachesTheLastBytePastFourGibibytes) {
  if (platform::is_simulated() || gpu::free_memory(device) < 9 * GiB)
    GTEST_SKIP() << "needs a real GPU with 9 GiB free";
  const gpu::PatternChecker checker{stream()};
  for (const Bytes size : {2 * GiB, 4 * GiB + 1}) {
    const gpu::Memory from{device, size};
    const gpu::Memory to{device, size};
    const Pattern pattern{size};
    checker.fill(from.data(), size, pattern);
    checker.fill(to.data(), size, pattern.poison());
    const kernels::Transfer transfer{to.data(), from.data(), size};
    ASSERT_EQ(kernels::copy(&transfer, 1, stream().use()), cudaSuccess);
    EXPECT_EQ(gpu::download(stream(), to.data<unsigned char>() + size - 1, 1).front(),
              pattern.byte(size - 1));
    EXPECT_EQ(checker.find_wrong(to.data(), size, pattern), "");
    gpu::fill(stream(), to.data() + size - 1, pattern.poison().byte(size - 1), 1);
    EXPECT_NE(checker.find_wrong(to.data(), size, pattern).find("offset " + std::to_string(size - 1)),
              std::string::npos);
  }
}

TEST_F(Copy, WritesThePatternIntoPinnedHostMemoryAsTheHostWould) {
  const topology::HostBuffer host{MiB + 3, 0};
  const gpu::Pinning pinning{device, host.data(), host.size()};
  gpu::PatternChecker{stream()}.fill(pinning.on_gpu(), host.size(), Pattern{5});
  stream().wait();
  EXPECT_EQ(compare_on_host(host.data(), host.size(), Pattern{5}).bytes, 0U);
}

TEST_F(Copy, RefusesToPinMemoryTwiceOrToMapWhatIsNotPinned) {
  const topology::HostBuffer host{4 * MiB, 0};
  void* on_gpu = nullptr;
  EXPECT_EQ(cudaHostGetDevicePointer(&on_gpu, host.data(), 0), cudaErrorInvalidValue);
  const gpu::Pinning second_half{device, host.data() + 2 * MiB, 2 * MiB};
  EXPECT_EQ(cudaHostRegister(host.data(), host.size(), 0), cudaErrorHostMemoryAlreadyRegistered);
  // A refusal stays as the last error, where a launch would find it, until it is read.
  EXPECT_EQ(cudaGetLastError(), cudaErrorHostMemoryAlreadyRegistered);
  EXPECT_EQ(cudaGetLastError(), cudaSuccess);
}

TEST_F(Copy, ChasesAChainThroughEverySlot) {
  constexpr std::uint64_t slots = 64;
  std::vector<kernels::ChainSlot> links(slots);
  for (std::uint64_t slot = 0; slot < slots; ++slot) links[slot].next = next_in_chain(slot, slots);
  const gpu::Memory chain = gpu::upload<kernels::ChainSlot>(stream(), links);
  const gpu::Memory sum{device, 8};
  ASSERT_EQ(kernels::chase(chain.data<kernels::ChainSlot>(), slots, slots, sum.data<std::uint64_t>(),
                           stream().use()),
            cudaSuccess);
  EXPECT_EQ(gpu::download(stream(), sum.data<std::uint64_t>(), 1).front(), slots * (slots - 1) / 2);
}

TEST_F(PatternCheck, NamesOneFlippedBitWithItsOffsetAndBothValues) {
  std::vector<unsigned char> bytes(100'001);
  fill_on_host(bytes.data(), bytes.size(), Pattern{2});
  bytes[11136] ^= 4U;
  const gpu::Memory memory = gpu::upload<unsigned char>(stream(), bytes);
  std::array<char, 128> expected{};
  std::snprintf(expected.data(), expected.size(),
                "1 of 100001 bytes are wrong, the first at offset 11136: expected 0x%02x, read 0x%02x",
                Pattern{2}.byte(11136), bytes[11136]);
  EXPECT_EQ(gpu::PatternChecker{stream()}.find_wrong(memory.data(), bytes.size(), Pattern{2}),
            expected.data());
}

TEST_F(PatternCheck, FindsEveryByteOfASkippedCopy) {
  const gpu::Memory memory{device, 4099};
  const gpu::PatternChecker checker{stream()};
  checker.fill(memory.data(), 4099, Pattern{2}.poison());
  EXPECT_TRUE(checker.find_wrong(memory.data(), 4099, Pattern{2}).starts_with("4099 of 4099 bytes"));
}

TEST_F(PatternCheck, FindsOneNanInACollectivesOutput) {
  constexpr std::size_t count = 1001;
  const kernels::CollectiveData data{.seed = 3, .first = 5, .block = 143};
  const gpu::Memory values{device, count * sizeof(float)};
  const gpu::MismatchCounter counter{stream()};
  const auto compare = [&] {
    counter.reset();
    EXPECT_EQ(
        kernels::compare_collective(values.data<float>(), count, data, counter.on_gpu(), stream().use()),
        cudaSuccess);
    return counter.read();
  };
  ASSERT_EQ(kernels::fill_collective(values.data<float>(), count, data, stream().use()), cudaSuccess);
  EXPECT_EQ(gpu::download(stream(), values.data<float>(), count).back(), data.at(count - 1));
  EXPECT_EQ(compare().bytes, 0U);
  gpu::fill(stream(), values.data<float>() + 1000, 0xff, sizeof(float));
  EXPECT_EQ(compare().first_offset, 4000U);
}

TEST_F(Timing, GivesTheTimeOfOneOperationWhateverTheBatch) {
  const gpu::Memory memory{device, 64 * MiB};
  gpu::Timer timer{stream()};
  const auto fill = [&] { gpu::fill(stream(), memory.data(), 1, memory.size()); };
  const Seconds alone = median(timer.sample({}, fill, Seconds{0}));
  const Seconds batched = median(timer.sample({}, fill, Seconds{1}));
  EXPECT_GT(batched, alone / 2);
  EXPECT_LT(batched, alone * 2);
}

TEST_F(Timing, RefusesWhatCudaRefuses) {
  const gpu::Event untimed{device, cudaEventDisableTiming};
  const gpu::Event timed{device};
  const gpu::Event unrecorded{device};
  untimed.record(stream());
  timed.record(stream());
  EXPECT_THROW(timed.since(untimed), std::exception);
  EXPECT_THROW(timed.since(unrecorded), std::exception);
  EXPECT_THROW(gpu::select(gpu::Device{device_count()}), std::exception);
  EXPECT_THROW((gpu::Memory{device, 1024 * GiB}), std::exception);
  EXPECT_NO_THROW(stream().wait());
}

}  // namespace
}  // namespace shakedown
