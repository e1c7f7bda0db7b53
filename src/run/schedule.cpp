#include "run/schedule.hpp"

#include <algorithm>

#include "journal/remaining.hpp"
#include "model/result_readings.hpp"
#include "run/time_left.hpp"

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
    time_left_.add(times_of(steps));
    progress_.steps += steps.size();
    for (std::size_t index = 0; index < steps.size(); ++index) {
      save_if_due();
      progress_.current = &task_at(steps[index].front());
      step_start_ = Clock::now();
      show();
      link_.run_step(steps[index], index + 1 < steps.size() ? steps[index + 1] : journal::TaskIndexes{},
                     [this] { show(); });
      time_left_.end_step(Clock::now() - step_start_);
      ++progress_.steps_done;
    }
  }

 private:
  const Task& task_at(std::size_t index) const { return journal_.run().tasks[index]; }

  // Of a task that runs for a set time.
  Seconds duration_left(std::size_t task) const {
    const Test& test = *task_at(task).test;
    const ResultReadings so_far = readings_of(test, journal_.run().results[task]);
    return std::max(test.duration - (so_far.gpus.empty() ? Seconds{0} : so_far.gpus.front().elapsed),
                    Seconds{0});
  }

  std::vector<TimeLeft::StepTime> times_of(const std::vector<journal::TaskIndexes>& steps) const {
    std::vector<Step> planned(steps.size());
    for (std::size_t step = 0; step < steps.size(); ++step) {
      for (const std::size_t task : steps[step]) planned[step].push_back(task_at(task));
    }
    const std::vector<Seconds> estimates = director_.estimate(planned, journal_.run().inventory);
    std::vector<TimeLeft::StepTime> times;
    times.reserve(steps.size());
    for (std::size_t step = 0; step < steps.size(); ++step) {
      const std::size_t first = steps[step].front();
      times.push_back(
          {std::max(estimates[step] - task_at(first).test->duration, Seconds{0}), duration_left(first)});
    }
    return times;
  }

  void show() {
    progress_.left = time_left_.after(Clock::now() - step_start_);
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
  TimeLeft time_left_;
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
