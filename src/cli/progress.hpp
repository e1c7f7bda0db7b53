#pragma once

#include <string>

#include "run/job.hpp"

namespace shakedown::cli {

// On a terminal, one line that is redrawn. In a log, a plain line for each suite and one every half minute.
class ProgressLine {
 public:
  explicit ProgressLine(bool on_terminal) : on_terminal_{on_terminal} {}
  void show(const run::Progress& progress);
  void clear();

 private:
  bool on_terminal_;
  bool drawn_ = false;
  std::string suite_;
  Seconds last_shown_{0};
};

}  // namespace shakedown::cli
