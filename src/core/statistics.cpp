#include "core/statistics.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

namespace shakedown {
namespace {

// Student's t at 97.5%. Past the table, a series in 1/n that is right to three digits.
double student_t(std::size_t degrees) {
  constexpr std::array table{12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262};
  if (degrees <= table.size()) return table.at(degrees - 1);
  const auto n = static_cast<double>(degrees);
  return 1.95996 + 2.37227 / n + 2.8225 / (n * n) + 2.556 / (n * n * n);
}

}  // namespace

double quantile(std::span<const double> sorted, double share) {
  if (sorted.empty()) return 0;
  const double place = share * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<std::size_t>(place);
  const std::size_t above = std::min(below + 1, sorted.size() - 1);
  return std::lerp(sorted[below], sorted[above], place - static_cast<double>(below));
}

double median(std::vector<double> values) {
  std::sort(values.begin(), values.end());
  return quantile(values, 0.5);
}

double robust_deviation(std::vector<double> values) {
  constexpr double normal_deviation_per_mad = 1.4826;
  const double middle = median(values);
  for (double& value : values) value = std::abs(value - middle);
  return normal_deviation_per_mad * median(std::move(values));
}

Statistics summarize(std::vector<double> values) {
  if (values.empty()) return {};
  std::sort(values.begin(), values.end());
  const auto count = static_cast<double>(values.size());
  Statistics statistics{.count = values.size(),
                        .mean = std::accumulate(values.begin(), values.end(), 0.0) / count,
                        .median = quantile(values, 0.5),
                        .min = values.front(),
                        .max = values.back(),
                        .p95 = quantile(values, 0.95),
                        .p99 = quantile(values, 0.99)};
  if (values.size() == 1) return statistics;
  double squares = 0;
  for (const double value : values) squares += (value - statistics.mean) * (value - statistics.mean);
  statistics.deviation = std::sqrt(squares / (count - 1));
  statistics.ci95 = student_t(values.size() - 1) * statistics.deviation / std::sqrt(count);
  return statistics;
}

Statistics summarize(std::span<const float> values) {
  return summarize(std::vector<double>{values.begin(), values.end()});
}

}  // namespace shakedown
