#include "cli/progress.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdio>
#include <utility>

namespace shakedown::cli {
namespace {

// Open MPI 5 holds text back until its line ends. So the line is ended, from the row above.
void redraw(const std::string& line) {
  std::fputs(("\r" + line.substr(0, 79) + "\033[K\033[A\n").c_str(), stderr);
}

}  // namespace

void ProgressLine::warn_of_time_limit(Seconds needed) {
  if (!job_end_) return;
  const Seconds allowed = *job_end_ - std::chrono::system_clock::now();
  if (needed <= allowed) return;
  job_end_.reset();
  clear();
  fmt::print(
      stderr,
      "shakedown: the job's time limit ends in {}, and the run needs about {} more, so it may be cut short. "
      "Fix: submit it with a longer --time, or go on afterwards with --resume\n",
      format_time(std::max(allowed, Seconds{0})), format_time(needed));
}

void ProgressLine::show(const run::Progress& progress) {
  warn_of_time_limit(progress.left);
  const Test& test = *progress.current->test;
  const Seconds interval{on_terminal_ ? 0.2 : 30.0};
  if (test.suite == suite_ && progress.elapsed - last_shown_ < interval) return;
  suite_ = test.suite;
  last_shown_ = progress.elapsed;
  const std::string line = fmt::format("[{}/{}] about {} left, {}: {}", progress.steps_done + 1,
                                       progress.steps, format_time(progress.left), test.suite, test.name);
  drawn_ = on_terminal_;
  if (on_terminal_) {
    redraw(line);
  } else {
    std::fputs((line + "\n").c_str(), stderr);
  }
}

void ProgressLine::clear() {
  if (std::exchange(drawn_, false)) redraw("");
}

}  // namespace shakedown::cli
