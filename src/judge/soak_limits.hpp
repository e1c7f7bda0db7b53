#pragma once

#include <optional>
#include <string_view>

#include "judge/expectations.hpp"
#include "model/metrics.hpp"

// What each of the soak's series is held to. docs/soak.md gives the reasons.
namespace shakedown::judge {

struct SeriesLimits {
  std::string_view label;  // In the names of checks.
  Resource resource = Resource::compute;
  // Shortfalls as shares, or for a temperature, excesses in degrees.
  PeerLimits drift;
  PeerLimits peers;
  const char* fix = "";
  bool is_temperature = false;
};

// Nothing for a series that a later release has added.
std::optional<SeriesLimits> limits_of_series(std::string_view name, const Limits& order);

}  // namespace shakedown::judge
