#include "suites/soak/record.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/text.hpp"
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

constexpr Seconds longest_round{5};

// The interval is set so that the points never run out. Merging them would change them all, and a checkpoint
// journals what has changed.
Seconds interval_for(Seconds duration) {
  constexpr double points = 200;
  return std::max(duration / points, std::min(duration / 40, longest_round));
}

// More digits would be noise, and a fleet's series are most of its journal.
double to_four_digits(double value) {
  if (!(value > 0)) return value;
  const double scale = std::pow(10.0, std::max(0.0, 3 - std::floor(std::log10(value))));
  return std::round(value * scale) / scale;
}

}  // namespace

Seconds round_length(Seconds duration, Seconds deadline) {
  return std::min({duration / 10, deadline / 4, longest_round});
}

Record::Record(Component part, Seconds duration, const JsonText& earlier)
    : part_{part},
      first_interval_{interval_for(duration)},
      between_checkpoints_{std::min(duration / 20, Seconds{120})} {
  if (!earlier.empty()) restore(earlier.parse());
}

void Record::restore(const Json& earlier) {
  earlier_time_ = now_ = Seconds{earlier.at("elapsed_s").get<double>()};
  if (earlier.contains("telemetry")) earlier_telemetry_ = decode<Telemetry>(earlier.at("telemetry"));
  rounds_ = earlier.at("rounds");
  sum_of_rates_ = earlier.at(mean_key()).get<double>() * static_cast<double>(rounds_);
  wrong_checks_ = earlier.at("wrong_checks");
  first_wrong_ = earlier.value("first_wrong", "");
  suspects_ = earlier.value("wrong_suspects", suspects_);
  const Seconds interval{earlier.at("series").at("interval_s").get<double>()};
  for (const Json& line : earlier.at("series").at("lines")) {
    std::vector<double> means;
    for (const Json& mean : line.at("values")) means.push_back(mean.is_number() ? mean.get<double>() : NAN);
    lines_.push_back({line.at("name"), line.at("unit"), TimeSeries{interval, means, now_}});
  }
}

void Record::end_round(Seconds at) {
  round_start_ = std::exchange(now_, earlier_time_ + at);
  ++rounds_;
}

void Record::plot(std::string_view name, std::string_view unit, std::optional<double> value) {
  if (!value) return;
  auto line = std::ranges::find(lines_, name, &Line::name);
  if (line == lines_.end())
    line = lines_.insert(line, {std::string{name}, std::string{unit}, TimeSeries{first_interval_}});
  line->series.add(round_start_, now_, *value);
}

void Record::add_rate(std::string_view name, std::string_view unit, double rate) {
  sum_of_rates_ += rate;
  plot(name, unit, rate);
}

void Record::note_wrong(const WrongData& wrong) {
  const bool is_narrower =
      !wrong.suspects.empty() && (suspects_.empty() || wrong.suspects.size() < suspects_.size());
  if (wrong_checks_++ > 0 && !is_narrower) return;
  first_wrong_ = fmt::format("after {}, {}", format_time(now_), wrong.what());
  suspects_ = wrong.suspects;
  next_checkpoint_ = now_;
}

std::optional<WrongData> Record::wrong() const {
  if (wrong_checks_ == 0) return std::nullopt;
  return WrongData{fmt::format("{} in {} found wrong data; first, {}", count_of(wrong_checks_, "check"),
                               count_of(rounds_, "round"), first_wrong_),
                   suspects_};
}

bool Record::take_checkpoint() {
  if (now_ < next_checkpoint_) return false;
  // At whole multiples, so that the GPUs of a host report together.
  next_checkpoint_ = between_checkpoints_ * (std::floor(now_ / between_checkpoints_) + 1);
  return true;
}

Json Record::details() const {
  Json lines = Json::array();
  for (const Line& line : lines_) {
    std::vector<double> values = line.series.means();
    for (double& value : values) value = to_four_digits(value);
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
  if (wrong_checks_ > 0) {
    details.update({{"first_wrong", first_wrong_},
                    {"wrong_is_own", suspects_.size() == 1},
                    {"wrong_suspects", suspects_}});
  }
  return details;
}

Json Record::details(const Telemetry& telemetry) const {
  Json all = details();
  all["telemetry"] = encode(combined(earlier_telemetry_, telemetry));
  return all;
}

}  // namespace shakedown::suites::soak
