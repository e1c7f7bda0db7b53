#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/run.hpp"

// Each returns the exit code, and throws UsageError for bad input.
namespace shakedown::cli {

inline constexpr int most_planned_hosts = 16384;

struct RunRequest {
  std::string out;
  std::string resume;
  std::vector<std::string> never_started;
  std::string format;  // Empty unless --format was given.
};

struct PlanRequest {
  std::string topology;
  std::optional<int> hosts;
  std::optional<int> ranks_per_host;
  bool json = false;
};

struct ReportRequest {
  std::string directory;
  std::string format = "text";
  std::string host;
};

// `expect` is a platform's name or a file, and may be empty.
int run_command(const RunInfo& info, const std::string& expect, const RunRequest& request);
// For the launch scripts, after a launch that nobody cancelled. It journals the hosts that the folder `roll`
// shows to be lost. Then it prints "lost HOST WHY" for each lost host of the run, and "left MACHINE" for the
// others.
int roll_call_command(const std::string& directory, const std::string& roll);
int plan_command(RunInfo info, const std::string& expect, const PlanRequest& request);
int report_command(const ReportRequest& request, const std::string& expect);
int baseline_command(const std::string& directory);
int list_command();

}  // namespace shakedown::cli
