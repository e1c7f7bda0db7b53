#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <vector>

#include "core/error.hpp"
#include "core/json_text.hpp"
#include "core/time_series.hpp"
#include "model/component.hpp"
#include "model/readings.hpp"

namespace shakedown::suites::soak {

// What one GPU or NIC has shown so far, in this launch and those before it.
class Record {
 public:
  // `earlier` is what details() last gave in an earlier launch, or empty.
  Record(Component part, Seconds duration, const JsonText& earlier);

  void start_round();
  // How long the soak had run when this round began.
  Seconds now() const { return now_; }

  void plot(const char* name, const char* unit, std::optional<double> value);
  // The round's main figure.
  void add_rate(const char* name, const char* unit, double rate);
  double mean_rate() const { return sum_of_rates_ / static_cast<double>(rounds_); }
  // `is_own` if no other part had a share in the load.
  void note_wrong(const std::string& evidence, bool is_own = true);
  std::optional<WrongData> wrong() const;

  Json details() const;
  // For a GPU. `telemetry` is this launch's alone.
  Json details(const Telemetry& telemetry) const;

 private:
  struct Line {
    std::string name;
    std::string unit;
    TimeSeries series;
  };

  const char* mean_key() const { return part_.kind == ComponentKind::gpu ? "mean_tflops" : "mean_gb_per_s"; }
  void restore(const Json& earlier);

  Component part_;
  Seconds first_interval_;
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  Seconds earlier_time_{0};
  Telemetry earlier_telemetry_;
  Seconds now_{0};
  std::vector<Line> lines_;
  std::size_t rounds_ = 0;
  double sum_of_rates_ = 0;
  std::size_t wrong_checks_ = 0;
  std::string first_wrong_;
  bool wrong_is_own_ = false;
};

}  // namespace shakedown::suites::soak
