#include "core/error.hpp"
#include "core/platform.hpp"
#include "suites/copy/flow.hpp"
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

}  // namespace
}  // namespace shakedown
