#pragma once

#include <algorithm>
#include <chrono>
#include <cmath>

#include "core/units.hpp"

namespace shakedown::run {

// Counts the time for which this process was running its loop. A suspended job, or a slow disk under the
// journal, then does not make everyone else look late.
class AwakeClock {
 public:
  Seconds now() {
    const auto tick = std::chrono::steady_clock::now();
    awake_ += std::min(Seconds{tick - last_tick_}, Seconds{0.5});
    last_tick_ = tick;
    return awake_;
  }

 private:
  std::chrono::steady_clock::time_point last_tick_ = std::chrono::steady_clock::now();
  Seconds awake_{0};
};

// Every wait of the runner, from --deadline.
struct Limits {
  Seconds task;

  // Loading a binary, MPI or the driver can be slow on a healthy host, however short the tasks are.
  Seconds start_up() const { return std::max(task, Seconds{20}); }
  // For CUDA's start, NCCL's and its first connections, which take minutes on a large healthy fleet.
  Seconds connecting(std::size_t ranks) const { return task * (2 + std::log2(static_cast<double>(ranks))); }
  // After one member's error, for the others to report theirs.
  Seconds grace() const { return std::min(task, Seconds{3}); }
  // Until rank 0 names a rank that it does not hear.
  Seconds silence() const { return std::max(task, Seconds{2}); }
  // Until the others leave when they do not hear rank 0. Longer, so that rank 0 can report first.
  Seconds orphaned() const { return silence() * 1.5 + Seconds{1}; }
  // For rank 0 to judge a large fleet and write its reports to a slow disk.
  Seconds judging() const { return 10 * start_up(); }
  Seconds heartbeat() const { return std::min(silence() / 10, Seconds{2}); }
  // For the ranks to answer once the job is being stopped. mpirun kills them a second after its signal.
  static constexpr Seconds last_roll_call{0.5};
  // For a worker to leave when asked, and again to die when killed.
  static constexpr Seconds exit{15};
};

}  // namespace shakedown::run
