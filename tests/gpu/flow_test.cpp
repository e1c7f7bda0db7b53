#include "suites/copy/flow.hpp"

#include "core/error.hpp"
#include "core/turns.hpp"
#include "gpu/probe.hpp"
#include "tests/gpu/gpu_test.hpp"

namespace shakedown::suites::copy {
namespace {

class Flows : public GpuTest {
 protected:
  void SetUp() override {
    GpuTest::SetUp();
    if (IsSkipped()) return;
    machine.gpus = {gpu::probe().gpus.front()};
    machine.gpus.front().index = 0;
  }

  // The median speed over a few checked copies.
  double speed_of(const Leg& leg) {
    Flow flow{{Method::dma, {leg}, 0}, machine, 256 * MiB, pool};
    gpu::Timer timer{flow.streams(), pool.take_gate()};
    const Samples samples = timer.sample(
        {}, [&] { flow.enqueue(); }, Seconds{0}, [&] { flow.check(); });
    EXPECT_TRUE(timer.gated());
    return gb_per_s(flow.bytes(), median(samples));
  }

  Host machine;
  Pool pool;
};

TEST_F(Flows, NoticeACopyThatNeverRanInEitherDirectionAfterAnyNumberThatDid) {
  for (const Leg& leg : {Leg{host, 0, 0}, Leg{0, host, 0}}) {
    for (const int good_copies : {0, 1, 2}) {
      Flow flow{{Method::sm, {leg}, 0}, machine, MiB, pool};
      gpu::Timer timer{flow.streams()};
      flow.choose_grid(timer);
      flow.warm_up(timer);
      for (int done = 0; done < good_copies; ++done) {
        timer.time([&] { flow.enqueue(); });
        flow.check();
      }
      try {
        flow.check();
        ADD_FAILURE() << "a stale destination passed";
      } catch (const WrongData& wrong) {
        EXPECT_NE(std::string{wrong.what()}.find("1048576 of 1048576 bytes are wrong"), std::string::npos);
      }
    }
  }
}

TEST_F(Flows, KeepTheirOwnDataAndSpeedWhenTheyTakeTurnsOnOneThread) {
  const Leg inside{0, 0, 0};
  const Leg to_host{0, host, 0};
  const double alone = speed_of(inside);
  double in_company = 0;
  double over_the_link = 0;
  run_in_turns({[&] { EXPECT_NO_THROW(over_the_link = speed_of(to_host)); },
                [&] { EXPECT_NO_THROW(in_company = speed_of(inside)); }});
  // Here they share a GPU, which a plan never has them do.
  EXPECT_GT(in_company, 0.5 * alone);
  EXPECT_GT(over_the_link, 1);
}

}  // namespace
}  // namespace shakedown::suites::copy
