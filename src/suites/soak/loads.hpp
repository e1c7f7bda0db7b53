#pragma once

#include <array>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "suites/copy/buffers.hpp"
#include "suites/fabric/checked_collective.hpp"

// The loads that run beside the soak's products. Their checks add up on the GPU, and are read when a round
// ends: a download in between would wait behind the large copies, and leave the GPU idle.
namespace shakedown::suites::soak {

struct Outcome {
  double gb_per_s = 0;
  std::optional<WrongData> wrong;
};

// Three patterns circle through four buffers on the GPU and two on the host, with one copy each way at every
// step. Each copy overwrites another pattern and is passed on, so a wrong or lost one is still there to be
// found when the round ends.
class CopyLoad {
 public:
  CopyLoad(const TaskContext& context, gpu::Device device);
  void begin();
  // Queues more copies if few are left. It never waits.
  void top_up();
  // The rate is that of each direction.
  Outcome end();

 private:
  static constexpr std::size_t patterns = 3;
  static constexpr std::size_t steps_in_flight = 16;

  Pattern pattern_at(std::size_t step) const;
  void copy_to_gpu();
  void step();

  const Gpu& gpu_;
  Bytes planned_;
  Bytes size_;
  gpu::Stream to_host_;
  gpu::Stream to_gpu_;
  gpu::PatternChecker checker_;
  std::deque<gpu::Memory> on_gpu_;
  std::deque<copy::Buffer> on_host_;
  gpu::Event start_;
  gpu::Event end_;
  gpu::Event reached_host_;
  std::deque<gpu::Event> step_ends_;
  std::size_t steps_ = 0;
  std::uint64_t round_ = 0;
};

// Walks over most of the GPU's memory. Each slice is checked a whole lap after it was written, and then gets
// a new pattern or the last one's inverse, so that every bit has to hold both values.
class MemoryLoad {
 public:
  // Takes what the other loads have left, so make it last. The stream must outlive it.
  MemoryLoad(const TaskContext& context, const gpu::Stream& stream);
  // Queues the check and rewriting of one slice. Those that are `timed` give the round's rate.
  void enqueue(bool timed);
  Outcome end();
  Bytes covered() const { return slices_.size() * slices_.front().size(); }

 private:
  Pattern pattern_at(std::size_t turn) const;
  void fill(std::size_t turn) const;
  gpu::Memory clear_tallies() const;

  const Gpu& gpu_;
  const gpu::Stream& stream_;
  std::deque<gpu::Memory> slices_;
  std::optional<gpu::Memory> tallies_;  // A Mismatch for each slice.
  std::size_t turn_ = 0;
  std::deque<std::pair<gpu::Event, gpu::Event>> marks_;
  std::size_t timed_ = 0;
};

// Every member must make the same calls, in the same order.
class CollectiveLoad {
 public:
  CollectiveLoad(TaskContext& context, gpu::Device device);
  // Runs a few all-reduces, checks each, and waits for them.
  void run();
  // Whether any member says yes, so that all stop at the same point.
  bool anyone(bool yes);
  Outcome end();

 private:
  gpu::Stream stream_;
  fabric::CheckedCollective work_;
  gpu::Memory votes_;
  const gpu::Communicator& communicator_;
  gpu::Event start_;
  gpu::Event end_;
  Bytes reduced_ = 0;
  Seconds took_{0};
};

}  // namespace shakedown::suites::soak
