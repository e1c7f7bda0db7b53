#pragma once

#include <algorithm>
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

  // Goes on from the means of an earlier series, which ended at `end`.
  TimeSeries(Seconds interval, const std::vector<double>& means, Seconds end) : interval_{interval} {
    for (const double mean : means) {
      const double weight = overlap(points_.size(), Seconds{0}, end);
      points_.push_back(std::isnan(mean) ? Point{} : Point{mean * weight, weight});
    }
  }

  // A value that held from one time to another. It counts in each interval for as long as it held there.
  void add(Seconds from, Seconds to, double value) {
    while (to / interval_ > most_points) halve();
    const auto end = static_cast<std::size_t>(std::ceil(to / interval_));
    if (end > points_.size()) points_.resize(end);
    for (auto index = static_cast<std::size_t>(from / interval_); index < end; ++index) {
      const double weight = overlap(index, from, to);
      points_[index].sum += value * weight;
      points_[index].weight += weight;
    }
  }

  Seconds interval() const { return interval_; }

  // NaN for an interval without values.
  std::vector<double> means() const {
    std::vector<double> means;
    means.reserve(points_.size());
    for (const Point& point : points_)
      means.push_back(point.weight > 0 ? point.sum / point.weight : std::numeric_limits<double>::quiet_NaN());
    return means;
  }

 private:
  struct Point {
    double sum = 0;
    double weight = 0;
  };

  double overlap(std::size_t index, Seconds from, Seconds to) const {
    const Seconds start = interval_ * static_cast<double>(index);
    return std::max(0.0, (std::min(to, start + interval_) - std::max(from, start)).count());
  }

  void halve() {
    std::vector<Point> merged((points_.size() + 1) / 2);
    for (std::size_t index = 0; index < points_.size(); ++index) {
      merged[index / 2].sum += points_[index].sum;
      merged[index / 2].weight += points_[index].weight;
    }
    points_ = std::move(merged);
    interval_ *= 2;
  }

  Seconds interval_;
  std::vector<Point> points_;
};

}  // namespace shakedown
