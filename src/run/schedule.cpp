#include "run/schedule.hpp"

#include <algorithm>

#include "journal/remaining.hpp"
#include "model/result_readings.hpp"

namespace shakedown::run {
namespace {

using journal::Journal;
using Clock = std::chrono::steady_clock;

constexpr Seconds least_between_saves{5};

class Schedule {
 public:
  Schedule(CoordinatorLink& link, Journal& journal, Director& director)
      : link_{link}, journal_{journal}, director_{director} {}

  void run_what_remains() {
    const std::vector<journal::TaskIndexes> steps = journal::remaining(journal_.run());
    for (const journal::TaskIndexes& step : steps) {
      ++paces_[task_at(step.front()).test->suite].steps_left;
      fixed_left_ += duration_left(step.front());
    }
    progress_.steps += steps.size();
    for (std::size_t index = 0; index < steps.size(); ++index) {
      save_if_due();
      progress_.current = &task_at(steps[index].front());
      step_duration_ = duration_left(steps[index].front());
      step_start_ = Clock::now();
      show();
      link_.run_step(steps[index], index + 1 < steps.size() ? steps[index + 1] : journal::TaskIndexes{},
                     [this] { show(); });
      Pace& pace = paces_[progress_.current->test->suite];
      pace.spent += std::max(Seconds{Clock::now() - step_start_} - step_duration_, Seconds{0});
      ++pace.steps_done;
      --pace.steps_left;
      fixed_left_ -= step_duration_;
      ++progress_.steps_done;
    }
  }

 private:
  struct Pace {
    Seconds spent{0};
    double steps_done = 0;
    double steps_left = 0;
  };

  const Task& task_at(std::size_t index) const { return journal_.run().tasks[index]; }

  // Of a task that runs for a set time.
  Seconds duration_left(std::size_t task) const {
    const Test& test = *task_at(task).test;
    const ResultReadings so_far = readings_of(test, journal_.run().results[task]);
    return std::max(test.duration - (so_far.gpus.empty() ? Seconds{0} : so_far.gpus.front().elapsed),
                    Seconds{0});
  }

  // Each suite's steps are taken to last as long as its earlier ones, starting from a guess.
  void show() {
    constexpr Seconds guess{0.2};
    Seconds left = fixed_left_ - std::min(Seconds{Clock::now() - step_start_}, step_duration_);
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
      if (!journal_.is_superseded()) director_.save(journal_.run());
    });
    const Seconds cost = Clock::now() - before;
    next_save_ =
        Clock::now() + std::chrono::duration_cast<Clock::duration>(std::max(least_between_saves, 50 * cost));
  }

  CoordinatorLink& link_;
  Journal& journal_;
  Director& director_;
  Progress progress_;
  std::map<std::string, Pace> paces_;
  Seconds fixed_left_{0};
  Seconds step_duration_{0};
  Clock::time_point start_ = Clock::now();
  Clock::time_point step_start_ = start_;
  Clock::time_point next_save_ = start_;
};

}  // namespace

void run_schedule(CoordinatorLink& link, Journal& journal, Director& director) {
  Schedule schedule{link, journal, director};
  schedule.run_what_remains();
  for (int pass = journal.history().retest_passes + 1; pass <= most_retest_passes; ++pass) {
    std::vector<Step> retests;
    link.without_heartbeats([&] {
      retests = director.plan_retests(journal.run());
      for (const Step& step : retests) journal.plan(step);
      if (!retests.empty()) journal.mark_ready(pass);
    });
    if (retests.empty()) break;
    schedule.run_what_remains();
  }
}

}  // namespace shakedown::run
