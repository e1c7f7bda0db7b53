#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

#include "core/units.hpp"

namespace shakedown::run {

// The time that a run's steps have yet to take: their estimates, corrected by how the earlier ones went.
class TimeLeft {
 public:
  struct StepTime {
    Seconds estimated{0};
    Seconds fixed{0};  // Of a test that runs for a set time, which no slow host lengthens.
  };

  // These steps come next.
  void add(const std::vector<StepTime>& steps) {
    for (const StepTime& step : steps) {
      steps_.push_back(step);
      left_.estimated += step.estimated;
      left_.fixed += step.fixed;
    }
  }

  void end_step(Seconds took) {
    const StepTime& step = steps_.at(next_++);
    left_.estimated -= step.estimated;
    left_.fixed -= step.fixed;
    foreseen_ += step.estimated;
    // One hang says little about the steps to come.
    taken_ += std::clamp(took - step.fixed, Seconds{0}, 4 * step.estimated + Seconds{0.1});
  }

  Seconds after(Seconds in_this_step) const {
    const double pace = taken_ / foreseen_;
    const StepTime step = next_ < steps_.size() ? steps_[next_] : StepTime{};
    return std::max(
        left_.estimated * pace + left_.fixed - std::min(in_this_step, step.estimated * pace + step.fixed),
        Seconds{0});
  }

 private:
  // Until the run has gone on for about this long, the estimates count for more than the steps so far.
  static constexpr Seconds trust{5};

  std::vector<StepTime> steps_;
  std::size_t next_ = 0;
  StepTime left_;
  Seconds foreseen_ = trust;
  Seconds taken_ = trust;
};

}  // namespace shakedown::run
