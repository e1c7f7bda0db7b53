#include "adapter_test.hpp"
#include "core/error.hpp"

namespace shakedown::rdma {
namespace {

// What the verbs refuse. If the fake allowed it, the simulator would pass code that hardware fails.
class QueuePairTest : public AdapterTest {
 protected:
  struct End {
    End(const Device& device, const MakeBuffer& memory)
        : buffer{memory(device, 4 * KiB)},
          completions{verbs().create_cq(device.context(), 64, nullptr, nullptr, 0)},
          pair{device, completions.get(), 1} {}

    std::unique_ptr<Buffer> buffer;
    Owned<ibv_cq> completions;
    QueuePair pair;
  };

  void SetUp() override {
    ASSERT_NO_FATAL_FAILURE(AdapterTest::SetUp());
    sender = std::make_unique<End>(first(), memory);
    receiver = std::make_unique<End>(second(), memory);
    write = {
        .from = {reinterpret_cast<std::uintptr_t>(sender->buffer->data()), 64, sender->buffer->region().lkey},
        .to = reinterpret_cast<std::uintptr_t>(receiver->buffer->data()),
        .remote_key = receiver->buffer->region().rkey};
  }

  void connect() const {
    sender->pair.connect(first().ports()[0], second().ports()[0], receiver->pair.identity());
    receiver->pair.connect(second().ports()[0], first().ports()[0], sender->pair.identity());
  }

  ibv_wc_status outcome() const {
    sender->pair.post(write);
    ibv_wc done{};
    while (ibv_poll_cq(sender->completions.get(), 1, &done) == 0) continue;
    return done.status;
  }

  std::unique_ptr<End> sender;
  std::unique_ptr<End> receiver;
  QueuePair::Write write;
};

TEST_F(QueuePairTest, NothingIsPostedBeforeItIsConnected) { EXPECT_THROW(sender->pair.post(write), NotRun); }

TEST_F(QueuePairTest, ItIsConnectedOnlyOnce) {
  connect();
  EXPECT_THROW(connect(), NotRun);
}

TEST_F(QueuePairTest, AWritePastTheTargetsEndFailsAndSoDoAllAfterIt) {
  connect();
  write.to += 4 * KiB - 64;
  EXPECT_EQ(outcome(), IBV_WC_SUCCESS);
  ++write.to;
  EXPECT_EQ(outcome(), IBV_WC_REM_ACCESS_ERR);
  --write.to;
  EXPECT_EQ(outcome(), IBV_WC_WR_FLUSH_ERR);
}

TEST_F(QueuePairTest, AWriteWithAWrongRemoteKeyFails) {
  connect();
  write.remote_key ^= 0x80U;
  EXPECT_EQ(outcome(), IBV_WC_REM_ACCESS_ERR);
}

TEST_F(QueuePairTest, AWriteFromMemoryThatIsNotRegisteredFails) {
  connect();
  write.from.addr += 4 * KiB;
  EXPECT_EQ(outcome(), IBV_WC_LOC_PROT_ERR);
}

TEST_F(QueuePairTest, AFullQueueTakesNoMore) {
  // The receiver never connects, so nothing completes. A driver may round the depth up.
  sender->pair.connect(first().ports()[0], second().ports()[0], receiver->pair.identity());
  EXPECT_THROW(for (int count = 0; count < 64; ++count) sender->pair.post(write), NotRun);
}

}  // namespace
}  // namespace shakedown::rdma
