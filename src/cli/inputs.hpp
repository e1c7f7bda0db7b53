#pragma once

#include <map>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "model/run.hpp"
#include "model/suite.hpp"

namespace shakedown::cli {

// Has each suite read its input file, and returns the texts by suite. Throws UsageError.
inline std::map<std::string, std::string> read_inputs(const std::vector<Suite>& suites,
                                                      const Options& options, std::vector<Finding>& notes) {
  std::map<std::string, std::string> inputs;
  for (const Suite& suite : suites) {
    if (suite.prepare == nullptr) continue;
    std::vector<std::string> warnings;
    inputs[std::string{suite.name}] = suite.prepare(options, warnings);
    for (std::string& warning : warnings)
      notes.push_back({.message = std::move(warning), .fix = "check the file if that is not expected"});
  }
  if (inputs.empty() && !options.bars.empty())
    throw UsageError{"--bars is only for the indicators suite", "add indicators to --suite"};
  return inputs;
}

}  // namespace shakedown::cli
