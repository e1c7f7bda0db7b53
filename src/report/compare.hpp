#pragma once

#include <cstddef>
#include <ostream>
#include <string>
#include <vector>

#include "model/run.hpp"

namespace shakedown::report {

struct SpeedChange {
  std::string where;
  std::string test;
  std::string unit;
  double before = 0;
  double after = 0;
  double gain = 0;   // In speed: -0.5 for half as fast, whichever way the unit runs.
  double limit = 0;  // The least change that counts for this test.
  bool judged = true;
};

// Texts are as the runs hold them, and not yet fit for a terminal.
struct Comparison {
  std::size_t compared = 0;
  std::vector<SpeedChange> slower;  // The largest change first.
  std::vector<SpeedChange> faster;
  std::vector<std::string> new_failures;
  std::vector<std::string> new_warnings;
  std::vector<std::string> cleared;
  std::vector<std::string> remaining;
  std::vector<std::string> not_rechecked;  // Old findings whose evidence the new run did not measure.
  std::vector<std::string> parts;
  std::vector<std::string> versions;
  std::vector<std::string> only_old;
  std::vector<std::string> only_new;
  std::vector<std::string> not_comparable;
  std::size_t newly_failed = 0;   // Results that were measured, and now failed.
  std::size_t newly_not_run = 0;  // Results that the new run planned and lacks, unlike the old one.

  // fail for a regression; incomplete if the new run lacks results, or the runs have nothing in common.
  Verdict verdict() const;
};

struct JudgedRun {
  Run run;
  Judgement judgement;
};

Comparison compare(const JudgedRun& before, const JudgedRun& after);
void write_comparison(std::ostream& out, const JudgedRun& before, const JudgedRun& after,
                      const Comparison& comparison);
void write_comparison_json(std::ostream& out, const JudgedRun& before, const JudgedRun& after,
                           const Comparison& comparison);

}  // namespace shakedown::report
