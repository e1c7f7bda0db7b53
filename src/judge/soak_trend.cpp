#include "judge/soak_trend.hpp"

#include <algorithm>
#include <cmath>

#include "core/statistics.hpp"

namespace shakedown::judge {
namespace {

constexpr std::size_t fewest_points = 10;
constexpr std::size_t longest_stretch = 8;
constexpr Seconds longest_warm_up{300};

}  // namespace

Trend trend_of(std::size_t task, const SeriesLine& line) {
  const std::size_t count = line.values.size();
  const auto level = [&](std::size_t first, std::size_t length) {
    const double* start = line.values.data() + first;
    return Trend::Level{median({start, start + length}), line.interval * static_cast<double>(first)};
  };
  std::size_t warm_up = count / 10;
  if (line.interval > Seconds{0} && line.interval * static_cast<double>(warm_up) > longest_warm_up)
    warm_up = static_cast<std::size_t>(std::ceil(longest_warm_up / line.interval));
  Trend trend{task, line.name, line.unit, level(warm_up, count - warm_up).value};
  if (count < fewest_points) return trend;

  const std::size_t stretch = std::min(count / 5, longest_stretch);
  const Trend::Level warm = level(warm_up, stretch);
  Trend::Course course{level(0, std::min<std::size_t>(warm_up, 3)).value, warm, warm, warm,
                       line.interval * static_cast<double>(count)};
  // In half steps, counted back from the end so that the latest points are always among them.
  for (std::size_t first = count - stretch; first > warm_up; first -= std::min(first, stretch / 2)) {
    const Trend::Level later = level(first, stretch);
    if (later.value <= course.lowest.value) course.lowest = later;
    if (later.value >= course.highest.value) course.highest = later;
  }
  trend.course = course;
  return trend;
}

}  // namespace shakedown::judge
