#pragma once

#include <map>
#include <string>
#include <string_view>

#include "core/json_text.hpp"
#include "core/units.hpp"

// What the screen's results hold besides their value.
namespace shakedown {

// The first two are prefixes.
inline constexpr std::string_view screen_metrics = "screen/";
inline constexpr std::string_view memory_screen_metrics = "screen/memory/";
inline constexpr std::string_view sm_screen_metric = "screen/sms";
inline constexpr std::string_view memory_write_metric = "screen/memory/write";
inline constexpr std::string_view memory_read_metric = "screen/memory/read";

struct ScreenReadings {
  std::string sms;                             // Those that were reached: "0-131".
  std::map<std::string, std::string> digests;  // By unit. All of the GPU's SMs gave these.
  Bytes checked_bytes = 0;
  Bytes free_bytes = 0;
};

JsonText details_of(const ScreenReadings& readings);
ScreenReadings screen_readings_of(const JsonText& details);

}  // namespace shakedown
