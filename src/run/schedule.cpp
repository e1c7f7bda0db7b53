#include "run/schedule.hpp"

#include <algorithm>

#include "run/step_runner.hpp"

namespace shakedown::run {
namespace {

using journal::Journal;
using Clock = std::chrono::steady_clock;

constexpr Seconds least_between_saves{5};

class Schedule {
 public:
  Schedule(CoordinatorLink& link, Journal& journal, Director& director)
      : link_{link}, journal_{journal}, director_{director}, runner_{link, journal, [this] { show(); }} {}

  void run(const std::vector<Step>& steps) {
    std::vector<std::size_t> first_tasks;
    link_.without_heartbeats([&] {
      for (const Step& step : steps) first_tasks.push_back(journal_.plan(step));
    });
    for (const Step& step : steps) {
      ++paces_[step.front().test->suite].steps_left;
      fixed_left_ += step.front().test->duration;
    }
    progress_.steps += steps.size();
    for (std::size_t index = 0; index < steps.size(); ++index) {
      save_if_due();
      progress_.current = &steps[index].front();
      step_start_ = Clock::now();
      show();
      runner_.run(steps[index], first_tasks[index], index + 1 < steps.size() ? &steps[index + 1] : nullptr);
      const Test& test = *progress_.current->test;
      Pace& pace = paces_[test.suite];
      pace.spent += std::max(Seconds{Clock::now() - step_start_} - test.duration, Seconds{0});
      ++pace.steps_done;
      --pace.steps_left;
      fixed_left_ -= test.duration;
      ++progress_.steps_done;
    }
  }

 private:
  struct Pace {
    Seconds spent{0};
    double steps_done = 0;
    double steps_left = 0;
  };

  // Each suite's steps are taken to last as long as its earlier ones, starting from a guess.
  void show() {
    constexpr Seconds guess{0.2};
    Seconds left =
        fixed_left_ - std::min(Seconds{Clock::now() - step_start_}, progress_.current->test->duration);
    for (const auto& [suite, pace] : paces_)
      left += (pace.spent + guess) / (pace.steps_done + 1) * pace.steps_left;
    progress_.left = left;
    progress_.elapsed = Clock::now() - start_;
    director_.show(progress_);
  }

  // A job can be killed without warning. Saving happens between steps, and takes at most 2% of the time.
  void save_if_due() {
    const auto before = Clock::now();
    if (before < next_save_) return;
    link_.without_heartbeats([&] {
      journal_.sync();
      director_.save(journal_.run());
    });
    const Seconds cost = Clock::now() - before;
    next_save_ =
        Clock::now() + std::chrono::duration_cast<Clock::duration>(std::max(least_between_saves, 50 * cost));
  }

  CoordinatorLink& link_;
  Journal& journal_;
  Director& director_;
  StepRunner runner_;
  Progress progress_;
  std::map<std::string, Pace> paces_;
  Seconds fixed_left_{0};
  Clock::time_point start_ = Clock::now();
  Clock::time_point step_start_ = start_;
  Clock::time_point next_save_ = start_;
};

}  // namespace

void run_schedule(const std::vector<Step>& steps, CoordinatorLink& link, Journal& journal,
                  Director& director) {
  Schedule schedule{link, journal, director};
  schedule.run(steps);
  for (int pass = 0; pass < most_retest_passes; ++pass) {
    std::vector<Step> retests;
    link.without_heartbeats([&] { retests = director.plan_retests(journal.run()); });
    if (retests.empty()) break;
    schedule.run(retests);
  }
}

}  // namespace shakedown::run
