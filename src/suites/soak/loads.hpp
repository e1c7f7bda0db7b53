#pragma once

#include <deque>
#include <optional>
#include <string>

#include "suites/copy/flow.hpp"
#include "suites/fabric/checked_collective.hpp"

// The loads that run beside the soak's GEMM. `begin` queues a round; `end` waits for it and checks it.
namespace shakedown::suites::soak {

struct Outcome {
  double gb_per_s = 0;
  std::string wrong;
};

class CopyLoad {
 public:
  CopyLoad(const TaskContext& context, gpu::Device device);
  void begin();
  Outcome end();

 private:
  copy::Pool pool_;
  copy::Flow flow_;
  gpu::Event start_;
  gpu::Event end_;
};

// Walks over most of the GPU's memory. Each slice is checked a whole lap after it was written, and then gets
// a new pattern or the last one's inverse, so that every bit has to hold both values.
class MemoryLoad {
 public:
  // Takes what the other loads have left, so make it last.
  MemoryLoad(const Options& options, gpu::Device device);
  void begin();
  Outcome end();
  Bytes covered() const { return slices_.size() * slices_.front().size(); }

 private:
  Pattern pattern_at(std::size_t turn) const;

  gpu::Stream stream_;
  gpu::PatternChecker checker_;
  std::deque<gpu::Memory> slices_;
  std::size_t turn_ = 0;
  gpu::Event start_;
  gpu::Event end_;
};

class CollectiveLoad {
 public:
  CollectiveLoad(TaskContext& context, gpu::Device device);
  void begin();
  Outcome end();
  // Whether any member says yes. All must ask, so that all leave after the same round.
  bool anyone(bool yes);

 private:
  gpu::Stream stream_;
  fabric::CheckedCollective work_;
  gpu::Memory votes_;
  const gpu::Communicator& communicator_;
  gpu::Event start_;
  gpu::Event end_;
};

}  // namespace shakedown::suites::soak
