#include "suites/soak/record.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "model/names.hpp"
#include "model/serialize.hpp"

namespace shakedown::suites::soak {
namespace {

Telemetry combined(const Telemetry& earlier, Telemetry later) {
  if (earlier.sm_mhz && later.sm_mhz) {
    const double share =
        static_cast<double>(earlier.readings) / std::max(earlier.readings + later.readings, 1);
    later.sm_mhz = static_cast<int>(std::lround(share * *earlier.sm_mhz + (1 - share) * *later.sm_mhz));
  }
  if (earlier.lowest_sm_mhz)
    later.lowest_sm_mhz =
        std::min(*earlier.lowest_sm_mhz, later.lowest_sm_mhz.value_or(*earlier.lowest_sm_mhz));
  // A link that was narrower in either launch was so under load.
  if (earlier.link && (!later.link || earlier.link->gb_per_s() < later.link->gb_per_s()))
    later.link = earlier.link;
  later.readings += earlier.readings;
  // An empty optional is less than any value.
  later.memory_mhz = std::max(later.memory_mhz, earlier.memory_mhz);
  later.peak_celsius = std::max(later.peak_celsius, earlier.peak_celsius);
  later.peak_w = std::max(later.peak_w, earlier.peak_w);
  later.other_processes = std::max(later.other_processes, earlier.other_processes);
  for (const auto& [reason, count] : earlier.throttled) later.throttled[reason] += count;
  return later;
}

}  // namespace

Record::Record(Component part, Seconds duration, const JsonText& earlier)
    : part_{part}, first_interval_{std::min(duration / 40, Seconds{2})} {
  if (!earlier.empty()) restore(earlier.parse());
}

void Record::restore(const Json& earlier) {
  earlier_time_ = now_ = Seconds{earlier.at("elapsed_s").get<double>()};
  if (earlier.contains("telemetry")) earlier_telemetry_ = decode<Telemetry>(earlier.at("telemetry"));
  rounds_ = earlier.at("rounds");
  sum_of_rates_ = earlier.at(mean_key()).get<double>() * static_cast<double>(rounds_);
  wrong_checks_ = earlier.at("wrong_checks");
  first_wrong_ = earlier.value("first_wrong", "");
  wrong_is_own_ = earlier.value("wrong_is_own", false);
  const Seconds interval{earlier.at("series").at("interval_s").get<double>()};
  for (const Json& line : earlier.at("series").at("lines")) {
    std::vector<double> means;
    for (const Json& mean : line.at("values")) means.push_back(mean.is_number() ? mean.get<double>() : NAN);
    const double weight = static_cast<double>(rounds_) / static_cast<double>(means.size());
    lines_.push_back({line.at("name"), line.at("unit"), TimeSeries{interval, means, weight}});
  }
}

void Record::start_round() {
  now_ = earlier_time_ + (std::chrono::steady_clock::now() - start_);
  ++rounds_;
}

void Record::plot(const char* name, const char* unit, std::optional<double> value) {
  if (!value) return;
  const auto line = std::ranges::find(lines_, name, &Line::name);
  (line != lines_.end() ? *line : lines_.emplace_back(Line{name, unit, TimeSeries{first_interval_}}))
      .series.add(now_, *value);
}

void Record::add_rate(const char* name, const char* unit, double rate) {
  sum_of_rates_ += rate;
  plot(name, unit, rate);
}

void Record::note_wrong(const std::string& evidence, bool is_own) {
  if (wrong_checks_++ == 0 || (is_own && !wrong_is_own_))
    first_wrong_ = fmt::format("after {}, {}", format_time(now_), evidence);
  wrong_is_own_ |= is_own;
}

std::optional<WrongData> Record::wrong() const {
  if (wrong_checks_ == 0) return std::nullopt;
  return WrongData{
      fmt::format("{} checks in {} rounds found wrong data; first, {}", wrong_checks_, rounds_, first_wrong_),
      wrong_is_own_ ? std::vector{label_of(part_)} : std::vector<std::string>{}};
}

Json Record::details() const {
  Json lines = Json::array();
  for (const Line& line : lines_) {
    std::vector<double> values = line.series.means();
    for (double& value : values) value = std::round(value * 1000) / 1000;
    lines.push_back({{"name", line.name}, {"unit", line.unit}, {"values", values}});
  }
  Json details{
      {name_of(part_.kind), part_.index},
      {"rounds", rounds_},
      {mean_key(), mean_rate()},
      {"wrong_checks", wrong_checks_},
      {"elapsed_s", now_.count()},
      {"series",
       {{"interval_s", (lines_.empty() ? first_interval_ : lines_.front().series.interval()).count()},
        {"lines", lines}}}};
  if (wrong_checks_ > 0) details.update({{"first_wrong", first_wrong_}, {"wrong_is_own", wrong_is_own_}});
  return details;
}

Json Record::details(const Telemetry& telemetry) const {
  Json all = details();
  all["telemetry"] = encode(combined(earlier_telemetry_, telemetry));
  return all;
}

}  // namespace shakedown::suites::soak
