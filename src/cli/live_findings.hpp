#pragma once

#include <cstddef>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <utility>

#include "model/component.hpp"
#include "model/run.hpp"

namespace shakedown::cli {

// Words what a run finds while it goes on, so that nobody waits for the report to hear of it: wrong data,
// crashes and hangs in every suite, and all that a soak finds.
class LiveFindings {
 public:
  // A line for each finding that is new, or that has grown from a warning to a failure. Mostly empty.
  std::string news_in(const Run& run, std::size_t task, const Result& result);

 private:
  std::string news_in_soak(const Run& run, std::size_t task, const Result& result);
  std::string news_of_fault(const Run& run, const Task& task, const Result& result);

  std::set<std::pair<Component, Kind>> accused_;        // Those that were a fault's only suspect.
  std::set<std::pair<std::size_t, Kind>> hosts_told_;   // Their hosts, which account for tests between hosts.
  std::set<std::pair<std::string, Kind>> faults_told_;  // By place.
  std::map<std::tuple<std::size_t, std::string, Kind>, Severity> told_;  // By host and part.
};

}  // namespace shakedown::cli
