#pragma once

#include <gtest/gtest.h>

#include <algorithm>

#include "fleet_builder.hpp"
#include "judge/judge.hpp"

namespace shakedown::fleets {

using Places = std::set<std::string>;

struct Judged {
  explicit Judged(const Fleet& fleet) : Judged{fleet.run()} {}
  explicit Judged(Run measured)
      : run{std::move(measured)},
        judgement{judge::judge(run)},
        failures{findings_of(run, judgement)},
        warnings{findings_of(run, judgement, Severity::warn)},
        hosts{verdicts_of(judgement)} {}

  bool is_clean() const { return judgement.verdict == Verdict::pass && judgement.findings.empty(); }
  bool lists_unchecked(const std::string& what) const {
    return std::ranges::count(judgement.not_checked, what, &NotChecked::what) > 0;
  }
  // The messages and fixes of all findings.
  std::string text() const {
    std::string all;
    for (const Finding& finding : judgement.findings) all += finding.message + " | " + finding.fix + "\n";
    return all;
  }
  testing::AssertionResult says(const std::string& words) const {
    return text().find(words) != std::string::npos ? testing::AssertionSuccess()
                                                   : testing::AssertionFailure() << text();
  }

  Run run;
  Judgement judgement;
  Places failures;
  Places warnings;
  std::string hosts;
};

}  // namespace shakedown::fleets
