#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "model/run.hpp"

// How the formats choose and word the judge's checks.
namespace shakedown::report {

// The check that a result came closest to failing, or null if its speed was held to nothing.
const TightestCheck* tightest_of(const Judgement& judgement, std::size_t result);

// Failures before warnings before passes, and then the smaller margin.
bool is_tighter(const Check& one, const Check& other);

// A check that stands for the same standard at other sizes too.
struct CheckRow {
  const Check* check = nullptr;
  std::size_t other_sizes = 0;
};

// For each metric, the checks that did not pass, or else its tightest. A sweep is shown at its worst size.
std::vector<CheckRow> telling_checks(const std::vector<Check>& checks);
// For a plan, which has no margins: each metric's standards, with a sweep shown at its largest size.
std::vector<CheckRow> distinct_standards(const std::vector<Check>& checks);

// What was not checked for one reason.
struct Omission {
  std::string reason;
  std::vector<std::string> items;
};
std::vector<Omission> by_reason(const std::vector<NotChecked>& not_checked);

// "153 passed, 1 warned, 2 failed"
std::string tally_of(const std::vector<Check>& checks);

// A check in words. Each is empty where it does not apply.
struct CheckCells {
  std::string name;  // With its size.
  std::string limit;
  std::string worst;
  std::string margin;
  std::string source;
};
CheckCells cells_of(const CheckRow& row);

}  // namespace shakedown::report
