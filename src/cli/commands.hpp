#pragma once

#include <optional>
#include <string>

#include "model/run.hpp"

// Each returns the exit code, and throws UsageError for bad input.
namespace shakedown::cli {

inline constexpr int most_planned_hosts = 16384;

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
int run_command(const RunInfo& info, const std::string& expect, std::string directory);
int plan_command(RunInfo info, const std::string& expect, const PlanRequest& request);
int report_command(const ReportRequest& request, const std::string& expect);
int baseline_command(const std::string& directory);
int list_command();

}  // namespace shakedown::cli
