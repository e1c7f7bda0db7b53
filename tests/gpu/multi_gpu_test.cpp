// What Shakedown assumes about several GPUs, NVML and NCCL. On a real host, a failure is either a fault of
// the host or a wrong assumption.

#include <deque>
#include <future>

#include "core/error.hpp"
#include "core/platform.hpp"
#include "gpu/nvml.hpp"
#include "gpu/probe.hpp"
#include "gpu/timer.hpp"
#include "kernels/chase.hpp"
#include "kernels/copy.hpp"
#include "suites/fabric/checked_collective.hpp"
#include "tests/gpu/gpu_test.hpp"
#include "topology/host_buffer.hpp"

namespace shakedown {
namespace {

class MultiGpu : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (device_count() < 2) GTEST_SKIP() << "needs two GPUs";
    for (int ordinal = 0; ordinal < device_count(); ++ordinal) streams.emplace_back(gpu::Device{ordinal});
  }

  std::deque<gpu::Stream> streams;  // One on each GPU.
};

class Peers : public MultiGpu {
 protected:
  void SetUp() override {
    MultiGpu::SetUp();
    for (const gpu::Stream& own : streams) {
      for (const gpu::Stream& peer : streams) {
        int accessible = 0;
        cudaDeviceCanAccessPeer(&accessible, static_cast<int>(own.device()), static_cast<int>(peer.device()));
        if (accessible != 0) pairs_.emplace_back(&own, &peer);
      }
    }
    if (pairs_.empty() && !IsSkipped()) GTEST_SKIP() << "needs two GPUs with peer access";
  }

  // Gives `test` every GPU's stream with that of each peer, which it may then address.
  void for_each_pair(const std::function<void(const gpu::Stream&, const gpu::Stream&)>& test) const {
    for (const auto& [own, peer] : pairs_) {
      SCOPED_TRACE(testing::Message{} << "GPU " << static_cast<int>(own->device()) << " and its peer "
                                      << static_cast<int>(peer->device()));
      gpu::make_room_for_peers();
      gpu::enable_peer_access(own->device(), peer->device());
      test(*own, *peer);
    }
  }

 private:
  std::vector<std::pair<const gpu::Stream*, const gpu::Stream*>> pairs_;
};

using Nvml = GpuTest;

void copy_by_sm(const gpu::Stream& stream, void* to, const void* from, Bytes size) {
  const kernels::Transfer transfer{to, from, size};
  gpu::check(kernels::copy(&transfer, 1, stream.use()), "launch the copy kernel");
}

TEST_F(Peers, WriteAndReadEachOthersMemoryWithBothEngines) {
  constexpr Bytes size = 64 * KiB + 3;
  const Pattern pattern{3};
  for_each_pair([&](const gpu::Stream& own, const gpu::Stream& peer) {
    const gpu::Memory here{own.device(), size};
    const gpu::Memory there{peer.device(), size};
    const gpu::PatternChecker own_checker{own};
    const gpu::PatternChecker peer_checker{peer};
    own_checker.fill(here.data(), size, pattern);
    for (const auto copy : {copy_by_sm, gpu::copy}) {
      peer_checker.fill(there.data(), size, pattern.poison());
      peer.wait();
      copy(own, there.data(), here.data(), size);
      own.wait();
      EXPECT_EQ(peer_checker.find_wrong(there.data(), size, pattern), "");
      own_checker.fill(here.data(), size, pattern.poison());
      copy(own, here.data(), there.data(), size);
      EXPECT_EQ(own_checker.find_wrong(here.data(), size, pattern), "");
    }
  });
}

TEST_F(Peers, ChaseAChainInEachOthersMemory) {
  constexpr std::uint64_t slots = 64;
  std::vector<kernels::ChainSlot> links(slots);
  for (std::uint64_t slot = 0; slot < slots; ++slot) links[slot].next = next_in_chain(slot, slots);
  for_each_pair([&](const gpu::Stream& own, const gpu::Stream& peer) {
    const gpu::Memory chain = gpu::upload<kernels::ChainSlot>(peer, links);
    const gpu::Memory sum{own.device(), sizeof(std::uint64_t)};
    gpu::fill(own, sum.data(), 0xff, sum.size());
    ASSERT_EQ(
        kernels::chase(chain.data<kernels::ChainSlot>(), slots, slots, sum.data<std::uint64_t>(), own.use()),
        cudaSuccess);
    EXPECT_EQ(gpu::download(own, sum.data<std::uint64_t>(), 1).front(), slots * (slots - 1) / 2);
  });
}

TEST_F(Peers, CannotBeEnabledTwiceOrWithFlags) {
  for_each_pair([&](const gpu::Stream& own, const gpu::Stream& peer) {
    gpu::select(own.device());
    EXPECT_EQ(cudaDeviceEnablePeerAccess(static_cast<int>(peer.device()), 1), cudaErrorInvalidValue);
    EXPECT_EQ(cudaDeviceEnablePeerAccess(static_cast<int>(peer.device()), 0),
              cudaErrorPeerAccessAlreadyEnabled);
    cudaGetLastError();
  });
}

TEST_F(MultiGpu, ARefusedPeerLeavesNoErrorForTheNextLaunch) {
  for (const gpu::Stream& peer : streams) {
    try {
      gpu::enable_peer_access(device, peer.device());
    } catch (const NotApplicable& reason) {
      RecordProperty("refused", reason.what());
    }
    EXPECT_EQ(cudaGetLastError(), cudaSuccess);
  }
}

TEST_F(MultiGpu, MemoryPinnedThroughOneGpuHasOneAddressOnAll) {
  const topology::HostBuffer host{MiB, 0};
  const gpu::Pinning pinning{device, host.data(), host.size()};
  for (const gpu::Stream& own : streams) {
    const Pattern pattern{static_cast<std::uint64_t>(own.device())};
    gpu::PatternChecker{own}.fill(pinning.on_gpu(), host.size(), pattern);
    own.wait();
    EXPECT_EQ(compare_on_host(host.data(), host.size(), pattern).bytes, 0U);
  }
}

TEST_F(MultiGpu, EventsAndLaunchesStayOnTheirOwnGpu) {
  const gpu::Event first{streams[0].device()};
  const gpu::Event second{streams[1].device()};
  EXPECT_THROW(first.record(streams[1]), Error);
  first.record(streams[0]);
  streams[0].wait();
  second.record(streams[1]);
  EXPECT_THROW(second.since(first), Error);

  const gpu::Memory memory{streams[1].device(), 32};
  const kernels::Transfer transfer{memory.data(), memory.data() + 16, 16};
  cudaStream_t of_another_gpu = streams[1].use();
  gpu::select(streams[0].device());
  EXPECT_NE(kernels::copy(&transfer, 1, of_another_gpu), cudaSuccess);
  cudaGetLastError();
}

TEST_F(MultiGpu, TheTimerOfOneGpuCoversTheWorkOfAnother) {
  const gpu::Stream& last = streams.back();
  const gpu::Memory memory{last.device(), (platform::is_simulated() ? 1 : 512) * MiB};
  const auto fill = [&] { gpu::fill(last, memory.data(), 1, memory.size()); };
  std::vector<const gpu::Stream*> all;
  all.reserve(streams.size());
  for (const gpu::Stream& own : streams) all.push_back(&own);
  gpu::Timer together{all};
  const Seconds alone = median(gpu::Timer{last}.sample({}, fill));
  const Seconds from_the_first = median(together.sample({}, fill));
  EXPECT_TRUE(together.gated());
  EXPECT_GT(from_the_first, alone * 0.8);
  EXPECT_LT(from_the_first, alone * 2);
}

TEST_F(MultiGpu, EveryCollectiveGivesTheExpectedOutput) {
  if (platform::is_simulated()) GTEST_SKIP() << "the fake NCCL needs a process for each GPU";
  std::promise<std::string> id;
  const std::shared_future<std::string> shared_id = id.get_future();
  const auto take_part = [&, shared_id](int rank) {
    const gpu::Stream& own = streams[static_cast<std::size_t>(rank)];
    // Within one process, an allocation may wait for another GPU's collective. So all come first.
    auto work = std::make_unique<std::deque<suites::fabric::CheckedCollective>>();
    for (std::size_t index = 0; index < names_of(Collective{}).size(); ++index) {
      work->emplace_back(own, static_cast<Collective>(index), 16 * MiB,
                         Membership{.index = rank, .count = device_count()});
    }
    gpu::Communicator communicator{own.device(), rank, device_count(), [&](const std::string& offer) {
                                     if (rank == 0) id.set_value(offer);
                                     return std::vector{shared_id.get()};
                                   }};
    for (const auto& collective : *work) {
      collective.enqueue(communicator);
      communicator.wait(own);
    }
    return std::pair{std::move(work), std::move(communicator)};
  };
  try {
    gpu::Communicator::version();
  } catch (const NotRun& reason) {
    GTEST_SKIP() << reason.what();
  }
  std::vector<std::future<decltype(take_part(0))>> members;
  members.reserve(streams.size());
  for (int rank = 0; rank < device_count(); ++rank)
    members.push_back(std::async(std::launch::async, take_part, rank));
  for (const auto& member : members) member.wait();
  // Each member aborts its communicator on a thread of its own, since that may wait for the others.
  std::vector<std::future<void>> checks;
  checks.reserve(members.size());
  for (auto& member : members) {
    checks.push_back(std::async(std::launch::async, [&member] {
      const auto [work, communicator] = member.get();
      for (const auto& collective : *work) EXPECT_EQ(collective.find_wrong(), "");
    }));
  }
  for (auto& check : checks) check.get();
}

TEST_F(Nvml, FindsEveryGpuAndCountsErrorsOnEveryLinkThatIsUp) {
  const Probe found = gpu::probe();
  ASSERT_EQ(std::ssize(found.gpus), device_count());
  if (!found.versions.contains("driver")) GTEST_SKIP() << "needs NVML";
  for (const Gpu& own : found.gpus) {
    SCOPED_TRACE(own.pci);
    const gpu::Sensors sensors{own};
    const GpuState state = sensors.state(1);
    ASSERT_TRUE(state.nvlinks_up && state.link_capable);
    EXPECT_EQ(std::ssize(sensors.nvlink_ends()), *state.nvlinks_up);
    EXPECT_EQ(state.counters.contains("nvlink_crc_errors"), *state.nvlinks_up > 0);
    EXPECT_EQ(state.counters.contains("nvlink_recoveries"), *state.nvlinks_up > 0);
    EXPECT_EQ(std::ssize(state.nvlinks_down), *state.nvlinks_fitted - *state.nvlinks_up);
    EXPECT_EQ(state.nvlink_gb_per_s >= 20.0 && state.nvlink_gb_per_s<200.0, *state.nvlinks_up> 0);
    EXPECT_EQ(state.recovery_action.value_or(0), 0);
    EXPECT_LT(state.nvlink_bit_error_rate.value_or(0), 1e-9);
  }
}

TEST_F(Peers, AgreeWithNvmlOnTheirLinks) {
  const Probe found = gpu::probe();
  if (!found.versions.contains("driver")) GTEST_SKIP() << "needs NVML";
  for (int ordinal = 0; ordinal < device_count(); ++ordinal) {
    for (const PeerLink& link : found.gpus.at(static_cast<std::size_t>(ordinal)).peers) {
      SCOPED_TRACE(testing::Message{} << "GPU " << ordinal << " and its peer " << link.gpu);
      EXPECT_EQ(link.kind, found.gpus.at(static_cast<std::size_t>(link.gpu)).link_to(ordinal)->kind);
      EXPECT_TRUE(link.accessible || link.kind == "pcie") << link.kind;
    }
  }
}

}  // namespace
}  // namespace shakedown
