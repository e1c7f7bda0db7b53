#pragma once

#include <optional>
#include <string>
#include <vector>

#include "import/transcript.hpp"

// What OSU's and perftest's tables have in common: a figure for each size, and no host's name.
namespace shakedown::logs {

// Two hosts that a wrapper's line or an echoed command names; none if the line does not.
std::vector<std::string> pair_named_on(std::string_view line);
// The two in a file's name such as node1--node2.out, or else the transcript's own.
std::vector<std::string> default_hosts_of(const Transcript& transcript);

struct SizeSweep {
  struct Row {
    std::size_t line = 0;
    Bytes size = 0;
    std::optional<double> value;
  };

  Test test;  // Its name lacks the size.
  std::vector<std::string> hosts;
  std::size_t line = 0;  // Of its title.
  std::vector<Row> rows;
  std::optional<Result> trouble;
  bool prints_no_end = false;
};

// A bandwidth is judged at the largest size, and a latency at the smallest.
void add_sweep(const Transcript& transcript, SizeSweep sweep, Log& log);

// A tool that prints nothing at its end may have hung. That shows where like sweeps go further.
void mark_short_sweeps(std::vector<Log>& logs);

}  // namespace shakedown::logs
