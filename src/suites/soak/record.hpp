#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.hpp"
#include "core/json_text.hpp"
#include "core/time_series.hpp"
#include "model/component.hpp"
#include "model/readings.hpp"

namespace shakedown::suites::soak {

// How long a round should last. Each gives one figure for every load, and renews the task's deadline.
Seconds round_length(Seconds duration, Seconds deadline);

// What one GPU or NIC has shown so far, in this launch and those before it.
class Record {
 public:
  // `earlier` is what details() last gave in an earlier launch, or empty.
  Record(Component part, Seconds duration, const JsonText& earlier);

  // `at` counts from this launch's start. What is plotted next holds for the round that ends here.
  void end_round(Seconds at);
  // How long the soak had run by then, over all launches.
  Seconds now() const { return now_; }
  std::size_t rounds() const { return rounds_; }

  void plot(std::string_view name, std::string_view unit, std::optional<double> value);
  // The round's main figure.
  void add_rate(std::string_view name, std::string_view unit, double rate);
  double mean_rate() const { return rounds_ > 0 ? sum_of_rates_ / static_cast<double>(rounds_) : 0; }
  // The record keeps the first evidence with the fewest suspects.
  void note_wrong(const WrongData& wrong);
  std::optional<WrongData> wrong() const;

  // Whether to send the details now, which then counts as done. They are large, and rank 0 reads those of a
  // whole fleet, so most rounds send only a sign of life.
  bool take_checkpoint();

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
  Seconds between_checkpoints_;
  Seconds next_checkpoint_{0};
  Seconds earlier_time_{0};
  Telemetry earlier_telemetry_;
  Seconds round_start_{0};
  Seconds now_{0};
  std::vector<Line> lines_;
  std::size_t rounds_ = 0;
  double sum_of_rates_ = 0;
  std::size_t wrong_checks_ = 0;
  std::string first_wrong_;
  std::vector<std::string> suspects_;  // None for every part of the task.
};

}  // namespace shakedown::suites::soak
