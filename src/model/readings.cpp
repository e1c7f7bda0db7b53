#include "model/readings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

namespace shakedown {

double PcieLink::gb_per_s() const {
  constexpr std::array per_lane{0.25, 0.5, 0.9846, 1.9692, 3.9385, 7.5625};
  return per_lane.at(static_cast<std::size_t>(std::clamp(generation, 1, 6) - 1)) * width;
}

std::string PcieLink::text() const { return fmt::format("Gen{} x{}", generation, width); }

}  // namespace shakedown
