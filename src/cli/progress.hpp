#pragma once

#include <chrono>
#include <optional>
#include <string>

#include "run/job.hpp"

namespace shakedown::cli {

// On a terminal, one line that is redrawn. In a log, a plain line for each suite and one every half minute.
class ProgressLine {
 public:
  // It also warns, once, when the run would go on past the end of its job.
  ProgressLine(bool on_terminal, std::optional<std::chrono::system_clock::time_point> job_end)
      : on_terminal_{on_terminal}, job_end_{job_end} {}
  void show(const run::Progress& progress);
  void clear();

 private:
  void warn_of_time_limit(Seconds needed);

  bool on_terminal_;
  std::optional<std::chrono::system_clock::time_point> job_end_;
  bool drawn_ = false;
  std::string suite_;
  Seconds last_shown_{0};
};

}  // namespace shakedown::cli
