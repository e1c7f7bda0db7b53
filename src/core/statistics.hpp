#pragma once

#include <cstddef>
#include <span>
#include <vector>

namespace shakedown {

struct Statistics {
  std::size_t count = 0;
  double mean = 0;
  double median = 0;
  double deviation = 0;  // Of the sample: divided by n - 1.
  double min = 0;
  double max = 0;
  double p95 = 0;
  double p99 = 0;
  double ci95 = 0;  // Half the width of Student's interval for the mean.

  double cv() const { return mean > 0 ? deviation / mean : 0; }
};

// All zero for no values.
Statistics summarize(std::vector<double> values);
Statistics summarize(std::span<const float> values);

// Interpolates between the nearest two of ascending values.
double quantile(std::span<const double> sorted, double share);
double median(std::vector<double> values);
// The standard deviation as estimated from the median absolute deviation, which outliers do not move.
double robust_deviation(std::vector<double> values);

}  // namespace shakedown
