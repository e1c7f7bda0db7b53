#pragma once

#include <string>
#include <vector>

#include "gpu/timer.hpp"
#include "kernels/copy.hpp"
#include "suites/copy/buffers.hpp"
#include "suites/copy/copy.hpp"

namespace shakedown::suites::copy {

// What a leg's end at `remote` stands for. The leg's driver fills and checks it, over the link.
struct RemoteEnd {
  Buffer buffer;
  std::string label;  // "node7 gpu2"
  Pattern pattern;    // What the leg carries. The memory's owner looks for it too.
};

// A route made real: a source that holds a pattern and a poisoned destination for each leg.
class Flow {
 public:
  // Only one leg may have a remote end, which must outlive the flow.
  Flow(const Route& route, const Host& host, Bytes planned, Pool& pool,
       const RemoteEnd* remote_end = nullptr);

  std::vector<const gpu::Stream*> streams() const;
  // Queues one copy of every leg, or of the first part of each.
  void enqueue(double part = 1) const;
  // Throws WrongData unless every destination holds its pattern. Then makes every byte of each differ from
  // its source again. The copies must have ended.
  void check();

  // These four fit a test between the host and one GPU to its link. A copy of the whole buffers is slow
  // there, so they try only a part of them.
  // Loads the kernel, wakes the link, and returns about how long one `enqueue` takes.
  Seconds warm_up(gpu::Timer& timer);
  // SM, one way: keeps the fastest of a few grid sizes.
  void choose_grid(gpu::Timer& timer);
  // SM, both ways: goes over an eighth of each buffer sixteen times. Host memory then keeps up, and the
  // link is the limit.
  void concentrate();
  // DMA, both ways: shortens the slower leg until both end at about the same time.
  void balance(gpu::Timer& timer);

  // DMA: the time that the bytes take at the sum of the legs' speeds. Each leg is timed between untimed
  // copies, so that it has the others beside it throughout.
  Seconds time_by_leg(gpu::Timer& timer);

  struct LegSpeed {
    std::string from;
    std::string to;
    double gb_per_s;
  };
  // The median speed of each leg over the calls of `time_by_leg`, which must have had a stream each.
  std::vector<LegSpeed> leg_speeds() const;
  bool was_timed_by_leg() const { return !lanes_.front().gb_per_s.empty(); }

  // What one `enqueue` moves.
  Bytes bytes() const;
  kernels::CopyShape shape() const { return shape_; }
  // Where the kernel put the host pages.
  std::vector<int> page_nodes() const;

 private:
  struct End {
    Pool::BufferLease buffer;
    GpuContext* context;  // Fills and checks it.
    std::string part;
    std::string label;
  };
  struct Lane {
    End from;
    End to;
    Pattern pattern;
    Bytes bytes;
    Pool::StreamLease stream;
    std::vector<double> gb_per_s;  // Of each `time_by_leg`.
  };

  double speed_of(std::size_t lane, Seconds took) const;
  void poison(double part = 1) const;
  void renew();
  std::vector<Seconds> time_each_leg(gpu::Timer& timer, double part) const;

  std::shared_ptr<const void> test_under_way_;
  Method method_;
  double scale_ = 1;  // The planned size over that of the buffers: 1, except in the simulator.
  kernels::CopyShape shape_;
  bool is_balanced_ = false;
  std::vector<Lane> lanes_;
};

}  // namespace shakedown::suites::copy
