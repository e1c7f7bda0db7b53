#include "suites/indicators/prices/timeline.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>

namespace shakedown::indicators {
namespace {

constexpr double hour_s = 3600;
constexpr double day_s = 24 * hour_s;
constexpr double year_2000_s = 946'684'800;

// Clocks go back on a Sunday in autumn, north or south.
bool may_end_summer_time(double time_s) {
  using namespace std::chrono;
  const sys_days day{days{static_cast<int>(std::floor(time_s / day_s))}};
  const month when = year_month_day{day}.month();
  return weekday{day} == Sunday && (when == March || when == April || when == October || when == November);
}

}  // namespace

Timeline::Step Timeline::advance(Way& way, double time_s, bool local, bool rounded, std::size_t line) {
  const double step = time_s - way.last_s.value_or(time_s);
  const bool first = !way.last_s;
  way.last_s = time_s;
  if (way.direction == 0) way.direction = step > 0 ? 1 : step < 0 ? -1 : 0;
  if (first || step * way.direction > 0) return Step::fine;

  const bool changed_today = way.clock_change_s && std::abs(time_s - *way.clock_change_s) < day_s;
  if (local && way.direction != 0 && std::abs(step) < hour_s && !changed_today &&
      may_end_summer_time(time_s)) {
    way.clock_change_s = time_s;
  } else if (step != 0) {
    return Step::reversed;
  } else if (!rounded) {
    return Step::repeated;
  }
  way.repeats.add(line);
  return Step::fine;
}

void Timeline::add(const Row& row) {
  const std::string_view date = layout_.date ? row[*layout_.date] : "0";
  const std::string_view clock = layout_.clock ? row[*layout_.clock] : "0";
  const auto written = [&] {
    if (!layout_.date || !layout_.clock) return shown(layout_.date ? date : clock);
    return shown(fmt::format("{} {}", date, clock));
  };
  const std::optional<Stamp> stamp = parse_stamp(date);
  const std::optional<double> clock_s = parse_clock(clock);
  std::optional<double> number = stamp ? std::nullopt : parse_number(date, decimal_);
  if (!stamp && !number) number = parse_any_number(date);
  // Beside a time of day, a number counts days.
  if (number && layout_.clock) *number *= day_s;
  const bool local = stamp && !stamp->zone_s && (stamp->clock_s || layout_.clock);
  const bool rounded = number && date.find_first_of("eE") != std::string_view::npos;

  std::optional<Step> fault;
  for (std::size_t index = 0; index < ways_.size(); ++index) {
    Way& way = ways_.at(index);
    if (!way.alive) continue;
    const std::optional<double> time_s =
        stamp ? stamp->seconds(date_orders.at(index), way.last_s.value_or(year_2000_s)) : number;
    if (time_s && clock_s) fault = advance(way, *time_s + *clock_s, local, rounded, row.line);
    way.alive = time_s && clock_s && fault == Step::fine;
  }
  if (std::ranges::none_of(ways_, &Way::alive)) {
    if (!fault) {
      throw error_at(row.line, fmt::format("{} is not a date or time", written()),
                     "write times as 2024-01-31 or 2024-01-31 09:30:00");
    }
    if (fault == Step::repeated) {
      throw error_at(row.line, fmt::format("{} is also the time of line {}", written(), last_line_),
                     "keep one instrument, and one row for each time");
    }
    throw error_at(row.line, fmt::format("{} is out of order after line {}", written(), last_line_),
                   "keep one instrument, and sort its rows by time");
  }
  last_line_ = row.line;
  last_date_ = date;
}

Timeline::Order Timeline::order() const {
  const Way& first = *std::ranges::find_if(ways_, &Way::alive);
  if (first.direction == 0 && first.repeats.count > 0) {
    throw error_at(last_line_, fmt::format("every time is rounded to {}", shown(last_date_)),
                   "export the file again, without saving it in a spreadsheet");
  }
  if (std::ranges::any_of(ways_,
                          [&](const Way& way) { return way.alive && way.direction != first.direction; })) {
    throw error_at(
        last_line_,
        fmt::format("the order of the bars depends on which part of {} is the day", shown(last_date_)),
        "write dates as 2024-01-31");
  }
  return {first.direction < 0, first.repeats};
}

}  // namespace shakedown::indicators
