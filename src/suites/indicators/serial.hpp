#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "kernels/indicators/definitions.hpp"

namespace shakedown::indicators {

// The plain implementation, one bar after the other on one core. It defines the right answer.
class SerialIndicator {
 public:
  SerialIndicator(Family family, Prices prices) : family_{family}, prices_{prices} {}

  // Neighbouring variants share their averages, so ascending order is the fastest.
  void compute(std::size_t variant, Lines lines);

 private:
  // True if `period` is not the one that middle_ and spread_ were last computed for.
  bool turns_to(std::size_t period);

  Family family_;
  Prices prices_;
  std::optional<std::size_t> period_;
  std::vector<double> middle_;
  std::vector<double> spread_;  // The deviation or the ATR.
};

void compute_serially(Family family, Prices prices, Output output);

}  // namespace shakedown::indicators
