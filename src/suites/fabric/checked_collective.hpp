#pragma once

#include <optional>
#include <string>

#include "gpu/communicator.hpp"
#include "gpu/pattern_checker.hpp"
#include "kernels/collective_data.hpp"
#include "model/suite.hpp"

namespace shakedown::suites::fabric {

// A collective with known input, and output that can be checked.
class CheckedCollective {
 public:
  // Prepares this member's buffers, which needs no other member. `size` is as nccl-tests counts it.
  CheckedCollective(const gpu::Stream& stream, Collective collective, Bytes size, const Membership& member);

  void enqueue(const gpu::Communicator& communicator) const;
  // Empty if the output is right. Poisons it for the next run. The stream must be idle.
  std::string find_wrong() const;
  // Queues the same check, whose findings add up on the GPU until they are taken.
  void enqueue_check() const;
  // Empty if those checks found nothing. The stream must be idle.
  std::string take_wrong() const;

  Bytes size() const { return size_; }  // After rounding to whole elements for each rank.
  std::size_t count() const { return count_; }

 private:
  void compare() const;

  const gpu::Stream& stream_;
  Collective collective_;
  std::size_t count_;
  Bytes size_;
  std::size_t moved_count_;  // As `count_`, except in the simulator.
  gpu::Memory input_;
  gpu::Memory output_;
  gpu::MismatchCounter counter_;
  std::optional<kernels::CollectiveData> expected_;  // Nothing where this member gets no output.
};

// The task's communicator, kept in the worker's cache for as long as the members stay the same. Every member
// must call this, and it returns once all have: a GPU that hung before is named as never arriving.
const gpu::Communicator& connect(TaskContext& context, gpu::Device device);

}  // namespace shakedown::suites::fabric
