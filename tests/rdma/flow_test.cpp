#include <sys/resource.h>

#include "adapter_test.hpp"
#include "model/setup_error.hpp"

namespace shakedown::rdma {
namespace {

using FlowTest = AdapterTest;

constexpr Shape small{.message = 4 * KiB, .queue_pairs = 2, .depth = 2};
constexpr Seconds one_pass{0};

void join(Flow& one, Flow& other) {
  one.connect(other.offer());
  other.connect(one.offer());
}

template <typename Exception>
std::string message_of(const std::function<void()>& work) {
  try {
    work();
  } catch (const Exception& error) {
    return error.what();
  }
  return "nothing was thrown";
}

TEST_F(FlowTest, ALoopbackDeliversEveryByte) {
  for (const Shape shape : {small, Shape{8, 1, 1}, Shape{4099, 3, 1}}) {
    Flow flow{first(), shape, memory};
    flow.connect(flow.offer());
    EXPECT_EQ(flow.write_for(one_pass).writes, shape.queue_pairs * shape.depth);
    flow.check();
  }
}

TEST_F(FlowTest, EachDirectionBetweenTwoDevicesIsWrittenAndCheckedApart) {
  Flow one{first(), small, memory};
  Flow other{second(), small, memory};
  join(one, other);
  one.write_for(one_pass);
  other.check();
  EXPECT_NE(message_of<WrongData>([&] { one.check(); }).find("16384 of 16384 bytes are wrong"),
            std::string::npos);
  other.write_for(one_pass);
  one.check();
  one.poison();
  EXPECT_THROW(one.check(), WrongData);
}

TEST_F(FlowTest, WritesGoOnForTheTimeThatIsAsked) {
  Flow flow{first(), small, memory};
  flow.connect(flow.offer());
  const Burst burst = flow.write_for(Seconds{0.3});
  EXPECT_GE(burst.took.count(), 0.3);
  EXPECT_GT(burst.writes, 4U);
  flow.check();
}

TEST_F(FlowTest, OneWrongByteIsCaughtOnAnyOf64QueuePairs) {
  const Shape wide{.message = KiB, .queue_pairs = 64, .depth = 1};
  Flow one{first(), wide, memory};
  Flow other{second(), wide, memory};
  join(one, other);
  for (const Bytes offset : {Bytes{0}, Bytes{30001}, 64 * KiB - 1}) {
    one.buffer().data()[offset] ^= std::byte{1};
    one.write_for(one_pass);
    const std::string expected =
        "1 of 65536 bytes are wrong, the first at offset " + std::to_string(offset) + ":";
    EXPECT_TRUE(message_of<WrongData>([&] { other.check(); }).starts_with(expected));
    one.buffer().data()[offset] ^= std::byte{1};
  }
  one.write_for(one_pass);
  other.check();
}

TEST_F(FlowTest, APeerThatStopsAnsweringEndsTheWritesWithAnError) {
  Flow one{first(), small, memory};
  {
    Flow other{second(), small, memory};
    join(one, other);
    one.write_for(one_pass);
  }
  const std::string message = message_of<RemoteError>([&] { one.write_for(Seconds{600}); });
  EXPECT_NE(message.find("transport retry counter exceeded"), std::string::npos) << message;
}

TEST_F(FlowTest, TooLowALimitOnLockedMemoryIsAMatterOfSetUp) {
  rlimit limit{};
  getrlimit(RLIMIT_MEMLOCK, &limit);
  const rlimit low{64 * KiB, limit.rlim_max};
  setrlimit(RLIMIT_MEMLOCK, &low);
  const std::string message = message_of<SetupError>([&] { memory(first(), 128 * KiB); });
  setrlimit(RLIMIT_MEMLOCK, &limit);
  EXPECT_NE(message.find("`ulimit -l` is 64"), std::string::npos) << message;
}

TEST_F(FlowTest, ADeviceThatIsNotListedIsAMatterOfSetUp) {
  EXPECT_THROW(Device("absent", {1}, {}), SetupError);
}

TEST_F(FlowTest, RoceTakesTheIpv4AddressUnlessAnIndexIsGiven) {
  const Port& port = first().ports().front();
  if (!port.is_roce) GTEST_SKIP() << "needs RoCE";
  EXPECT_EQ(port.gid.bytes[11], 0xff);
  EXPECT_EQ(port.gid.roce_version, 2);
  EXPECT_EQ(Device(first().name(), {1}, {.gid_index = 0}).ports().front().gid.bytes[0], 0xfe);
  EXPECT_THROW(Device(first().name(), {1}, {.gid_index = 7}), SetupError);
}

}  // namespace
}  // namespace shakedown::rdma
