#pragma once

#include <cmath>
#include <cstddef>
#include <limits>
#include <vector>

#include "core/units.hpp"

namespace shakedown {

// Means over equal intervals, in bounded memory: when the points run out, neighbours merge and the interval
// doubles.
class TimeSeries {
 public:
  static constexpr std::size_t most_points = 256;

  explicit TimeSeries(Seconds interval) : interval_{interval} {}

  // Goes on from the means of an earlier series, each of which stood for about `weight` values.
  TimeSeries(Seconds interval, const std::vector<double>& means, double weight) : interval_{interval} {
    for (const double mean : means)
      points_.push_back(std::isnan(mean) ? Point{} : Point{mean * weight, weight});
  }

  void add(Seconds at, double value) {
    while (at / interval_ >= most_points) halve();
    const auto index = static_cast<std::size_t>(at / interval_);
    if (index >= points_.size()) points_.resize(index + 1);
    points_[index].sum += value;
    ++points_[index].count;
  }

  Seconds interval() const { return interval_; }

  // NaN for an interval without values.
  std::vector<double> means() const {
    std::vector<double> means;
    means.reserve(points_.size());
    for (const Point& point : points_)
      means.push_back(point.count > 0 ? point.sum / point.count : std::numeric_limits<double>::quiet_NaN());
    return means;
  }

 private:
  struct Point {
    double sum = 0;
    double count = 0;
  };

  void halve() {
    std::vector<Point> merged((points_.size() + 1) / 2);
    for (std::size_t index = 0; index < points_.size(); ++index) {
      merged[index / 2].sum += points_[index].sum;
      merged[index / 2].count += points_[index].count;
    }
    points_ = std::move(merged);
    interval_ *= 2;
  }

  Seconds interval_;
  std::vector<Point> points_;
};

}  // namespace shakedown
