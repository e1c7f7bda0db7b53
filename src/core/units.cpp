#include "core/units.hpp"

#include <fmt/core.h>

#include <cmath>
#include <limits>
#include <optional>
#include <span>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/text.hpp"

namespace shakedown {
namespace {

constexpr Bytes largest_size = 1024 * GiB;
constexpr std::size_t most_sweep_sizes = 256;
constexpr double longest_time_s = 30 * 86400.0;

struct Unit {
  std::string_view suffix;
  double factor;
};

constexpr Unit size_units[] = {{"", 1},         {"b", 1},        {"k", 0x1p10},   {"kib", 0x1p10},
                               {"kb", 1e3},     {"m", 0x1p20},   {"mib", 0x1p20}, {"mb", 1e6},
                               {"g", 0x1p30},   {"gib", 0x1p30}, {"gb", 1e9},     {"t", 0x1p40},
                               {"tib", 0x1p40}, {"tb", 1e12}};
constexpr Unit time_units[] = {{"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}};

// Digits with an optional fraction, then a unit. No sign, exponent, space or "nan".
std::optional<double> parse_quantity(std::string_view text, std::span<const Unit> units) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  if (digits.empty() || digits.front() == '.' || digits.back() == '.') return std::nullopt;
  const auto number = to_number<double>(digits);
  if (!number) return std::nullopt;
  const std::string suffix = lower_case(text.substr(digits.size()));
  for (const Unit& unit : units) {
    if (unit.suffix == suffix) return *number * unit.factor;
  }
  return std::nullopt;
}

// "8h" or "1h30m": each part has a unit, and a smaller one than the part before.
std::optional<double> parse_time_with_units(std::string_view text) {
  constexpr std::string_view digits = "0123456789.";
  std::optional<double> total;
  double last_unit = std::numeric_limits<double>::infinity();
  while (!text.empty()) {
    const std::size_t suffix = text.find_first_not_of(digits);
    const std::string_view part = text.substr(0, text.find_first_of(digits, suffix));
    const auto seconds = parse_quantity(part, time_units);
    if (!seconds) return std::nullopt;
    const double unit = parse_quantity(fmt::format("1{}", part.substr(suffix)), time_units).value_or(0);
    if (unit >= last_unit) return std::nullopt;
    last_unit = unit;
    total = total.value_or(0) + *seconds;
    text.remove_prefix(part.size());
  }
  return total;
}

// Slurm's HOURS:MINUTES:SECONDS, or DAYS-HOURS[:MINUTES[:SECONDS]].
std::optional<double> parse_slurm_time(std::string_view text) {
  const auto whole = [](std::string_view field) {
    return field.find_first_not_of("0123456789") == std::string_view::npos ? to_number<double>(field)
                                                                           : std::nullopt;
  };
  const auto days_and_rest = split(text, '-');
  const auto fields = split(days_and_rest.back(), ':');
  const bool has_days = days_and_rest.size() == 2;
  const auto days = has_days ? whole(days_and_rest.front()) : 0.0;
  if (!days || days_and_rest.size() > 2 || fields.size() > 3) return std::nullopt;
  double total = *days * 86400;
  double unit = 3600;
  for (const std::string_view field : fields) {
    const auto number = whole(field);
    if (!number) return std::nullopt;
    total += *number * unit;
    unit /= 60;
  }
  // To Slurm 8:00 is eight minutes, and to most people eight hours.
  if (!has_days && fields.size() == 2) {
    throw UsageError{fmt::format("'{}' could be hours and minutes, or minutes and seconds", text),
                     fmt::format("write {0}h{1}m or {0}m{1}s", fields[0], fields[1])};
  }
  return total;
}

}  // namespace

Bytes parse_size(std::string_view text) {
  const auto size = parse_quantity(text, size_units);
  if (!size || std::abs(*size - std::round(*size)) > 1e-3) {
    throw UsageError{fmt::format("'{}' is not a whole number of bytes", printable(text)),
                     "write a size such as 4096, 64K, 1MiB or 2GB"};
  }
  if (*size < 1 || *size > static_cast<double>(largest_size)) {
    throw UsageError{fmt::format("the size '{}' is out of range", text), "use 1 byte to 1TiB"};
  }
  return static_cast<Bytes>(std::llround(*size));
}

std::vector<Bytes> parse_sizes(std::string_view text) {
  const auto fields = split(text, ':');
  if (fields.size() == 1) return {parse_size(text)};
  const auto refuse = [&](std::string_view cause) {
    return UsageError{fmt::format("the sweep '{}' {}", printable(text), cause),
                      "write FIRST:LAST:STEP, such as 64M:70M:2M or 4K:1G:x4"};
  };
  if (fields.size() != 3) throw refuse("does not have three fields");
  const Bytes first = parse_size(fields[0]);
  const Bytes last = parse_size(fields[1]);
  const bool multiply = fields[2].starts_with('x');
  const Bytes step = parse_size(fields[2].substr(multiply ? 1 : 0));
  if (first > last) throw refuse("ends before it starts");
  if (multiply && (step < 2 || step > 1024)) throw refuse("needs a factor from 2 to 1024");
  std::vector<Bytes> sizes;
  for (Bytes size = first; size <= last; size = multiply ? size * step : size + step) {
    if (sizes.size() == most_sweep_sizes) throw refuse(fmt::format("has over {} sizes", most_sweep_sizes));
    sizes.push_back(size);
  }
  return sizes;
}

Seconds parse_time(std::string_view text) {
  const bool is_slurms = text.find_first_of(":-") != std::string_view::npos;
  const auto seconds = is_slurms ? parse_slurm_time(text) : parse_time_with_units(text);
  if (!seconds) {
    throw UsageError{
        fmt::format("'{}' is not a time", printable(text)),
        "give each number a unit, as in 30s, 8h or 1h30m, or write it as Slurm does: 8:00:00 or 1-00:00:00"};
  }
  if (*seconds < 1e-3 || *seconds > longest_time_s) {
    throw UsageError{fmt::format("the time '{}' is out of range", text), "use 1ms to 30d"};
  }
  return Seconds{*seconds};
}

std::string format_size(Bytes size) {
  for (const auto& [unit, suffix] : {std::pair{GiB, "GiB"}, std::pair{MiB, "MiB"}, std::pair{KiB, "KiB"}}) {
    if (size >= unit && size % unit == 0) return fmt::format("{}{}", size / unit, suffix);
  }
  return fmt::format("{}B", size);
}

std::string format_time(Seconds time) {
  if (time.count() < 10) return fmt::format("{:.1f} s", time.count());
  const long long whole = std::llround(time.count());
  if (whole < 120) return fmt::format("{} s", whole);
  if (whole < 3600) return fmt::format("{} min {} s", whole / 60, whole % 60);
  return fmt::format("{} h {} min", whole / 3600, whole % 3600 / 60);
}

std::string format_value(double value) {
  const double size = std::abs(value);
  if (size >= 1e9 || (size < 0.1 && size > 0)) return fmt::format("{:.3g}", value);
  return fmt::format("{:.{}f}", value, size >= 1000 ? 0 : size >= 100 ? 1 : size >= 1 || size == 0 ? 2 : 3);
}

}  // namespace shakedown
