#include "model/screen_readings.hpp"

#include <nlohmann/json.hpp>

namespace shakedown {

JsonText details_of(const ScreenReadings& readings) {
  if (readings.checked_bytes > 0)
    return Json{{"checked_bytes", readings.checked_bytes}, {"free_bytes", readings.free_bytes}};
  return Json{{"sms", readings.sms}, {"digests", readings.digests}};
}

ScreenReadings screen_readings_of(const JsonText& details) {
  const Json json = details.parse();
  if (!json.is_object()) return {};
  return {json.value("sms", ""), json.value("digests", std::map<std::string, std::string>{}),
          json.value("checked_bytes", Bytes{0}), json.value("free_bytes", Bytes{0})};
}

}  // namespace shakedown
