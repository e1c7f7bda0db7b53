#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/readings.hpp"
#include "model/run.hpp"

// The sensors' readings that results and the inventory store as JSON, in their typed form.
namespace shakedown {

// One quantity over the course of a soak, as means over equal intervals.
struct SeriesLine {
  std::string name;
  std::string unit;
  Seconds interval{0};
  std::vector<double> values;
};

struct GpuReadings {
  int gpu = -1;
  std::optional<Telemetry> telemetry;
  std::optional<GpuState> state;  // At the test's end, or at its last checkpoint.
  std::vector<SeriesLine> series;
  Seconds elapsed{0};             // How long a soak had run.
  std::optional<GpuState> start;  // In a sign-off, from before its run, if the inventory is of a later one.
};

// All on the task's first host.
struct ResultReadings {
  std::vector<GpuReadings> gpus;
  std::map<int, NicState> nics;
  std::map<int, std::vector<SeriesLine>> nic_series;
  Seconds elapsed{0};                  // How long a soak had run, on any of these parts.
  std::map<int, NicState> nic_starts;  // Like GpuReadings::start.
};

// Quick for the many results that hold none.
ResultReadings readings_of(const Test& test, const Result& result);

// The share of a test's time in which other work kept one of its threads off its core; 0 if none is recorded.
inline constexpr const char* core_wait_key = "core_wait_share";
double core_wait_of(const Result& result);

// Puts beside each state in a result the one that its host had before that run, for a sign-off whose
// inventory is of a later run.
void store_start_states(const Test& test, Result& result, const Host& host);

// From before the run.
GpuState state_of(const Gpu& gpu);
NicState state_of(const Nic& nic);

// What a test's result holds if the test runs to its end.
struct PlannedReadings {
  bool telemetry = false;
  bool gpu_state = false;
  bool gemm_series = false;
  bool nic_state = false;
};
PlannedReadings planned_readings(const Test& test, const Options& options);

}  // namespace shakedown
