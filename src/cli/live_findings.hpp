#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <tuple>

#include "model/run.hpp"

namespace shakedown::cli {

// Words what a soak finds while it runs, so that nobody waits hours for the report to hear of it.
class LiveFindings {
 public:
  // A line for each finding that is new, or that has grown from a warning to a failure. Mostly empty.
  std::string news_in(const Run& run, std::size_t task, const Result& result);

 private:
  std::map<std::tuple<std::size_t, std::string, Kind>, Severity> told_;  // By host and part.
};

}  // namespace shakedown::cli
