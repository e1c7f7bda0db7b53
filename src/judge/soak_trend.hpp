#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "model/result_readings.hpp"

namespace shakedown::judge {

// What the judge keeps of a soak's series. All its figures are medians, which a stray point does not move.
struct Trend {
  // A stretch of the series.
  struct Level {
    double value = 0;
    Seconds from{0};
  };
  struct Course {
    double cold = 0;  // The very first points.
    Level warm;       // Just after the warm-up.
    Level lowest;     // Of the stretches after that, even if the series recovered.
    Level highest;
    Seconds length{0};  // Of the whole series.
  };

  std::size_t task = 0;
  std::string name;
  std::string unit;
  double typical = 0;            // After the warm-up.
  std::optional<Course> course;  // Nothing if there are too few points to tell.
};

// The line must have a value.
Trend trend_of(std::size_t task, const SeriesLine& line);

}  // namespace shakedown::judge
