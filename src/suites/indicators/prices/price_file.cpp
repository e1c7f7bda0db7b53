#include "suites/indicators/prices/price_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <cmath>

#include "core/encoding.hpp"
#include "core/files.hpp"
#include "core/memory_limit.hpp"
#include "core/text.hpp"
#include "suites/indicators/prices/table.hpp"

namespace shakedown::indicators {
namespace {

constexpr std::size_t most_bars = 20'000'000;
constexpr double day_s = 86'400;
constexpr const char* write_iso_dates = "write times as 2024-01-31 or 2024-01-31 09:30:00";

// How often something was met, and where first.
struct Tally {
  std::size_t count = 0;
  std::size_t first_line = 0;

  void add(const Row& row) { first_line = count++ == 0 ? row.line : first_line; }
};

// Clocks go back on a Sunday in autumn, north or south.
bool may_end_summer_time(double time_s) {
  using namespace std::chrono;
  const sys_days day{days{static_cast<int>(std::floor(time_s / day_s))}};
  const month when = year_month_day{day}.month();
  return weekday{day} == Sunday && (when == March || when == April || when == October || when == November);
}

// The times of the bars, under one way to read 01/02/03.
struct Timeline {
  std::size_t way = 0;  // An index of Time::seconds.
  double last_s = NAN;
  double clock_change_s = NAN;
  int direction = 0;
  Tally repeats;  // Times that a clock change or a spreadsheet's rounding has made alike.

  // False if the time is no date, or does not follow from the last.
  bool advance(const Time& time, bool rounded, const Row& row) {
    const double now_s = time.seconds[way];
    const double step = time.lacks_century ? std::remainder(now_s - last_s, 36'525 * day_s) : now_s - last_s;
    last_s = now_s;
    if (direction == 0) direction = step > 0 ? 1 : step < 0 ? -1 : 0;
    if (std::isnan(step) || step * direction > 0) return !std::isnan(now_s);
    const bool clock_change = time.has_clock && !time.has_zone && direction != 0 && std::abs(step) < 3600 &&
                              !(std::abs(now_s - clock_change_s) < day_s) && may_end_summer_time(now_s);
    if (clock_change) clock_change_s = now_s;
    repeats.add(row);
    return clock_change || (step == 0 && rounded);
  }
};

bool is_summary(const Row& row) {
  return is_in("total totals sum average ticker", lower_case(row[0].substr(0, row[0].find_first_of(" :"))));
}

// One pass over the rows.
class BarReader {
 public:
  explicit BarReader(const Layout& layout) : layout_{layout}, decimal_mark_{find_decimal_mark()} {
    RowReader rows = layout.rows;
    for (Row row; rows.next(row);) {
      const Kind kind = kind_of(row);
      if (kind == Kind::bar) take_bar(row);
      if (kind == Kind::text) take_text(row);
      if (kind == Kind::gap || (kind == Kind::blank && !bars_.empty())) gaps_and_blanks_.add(row);
      if (kind == Kind::gap || kind == Kind::bar) gaps_ = gaps_and_blanks_;  // Blank lines may end a file.
    }
    if (bars_.empty()) throw error_at(layout.header.line, "no row below has prices", "export more of them");
    if (ways_[0].direction == 0 && ways_[0].repeats.count > 0)
      throw error_at(last_line_, "every time is rounded to the same number", write_iso_dates);
    if (std::ranges::count(ways_, ways_[0].direction, &Timeline::direction) < std::ssize(ways_))
      throw error_at(last_line_, "the order of the bars depends on which part is the day", write_iso_dates);
  }

  bool newest_first() const { return ways_[0].direction < 0; }

  PriceFile finish() {
    PriceFile file{.bars = std::move(bars_)};
    if (newest_first()) std::ranges::reverse(file.bars);
    const auto warn = [&](const Tally& tally, const char* verb, const char* noun, const char* what) {
      if (tally.count == 0) return;
      file.warnings.push_back(fmt::format("{} {} {} ({}line {})", verb, count_of(tally.count, noun), what,
                                          tally.count > 1 ? "the first on " : "", tally.first_line));
    };
    warn(gaps_, "skipped", "row", "with empty or null prices");
    warn(footer_, "skipped", "row", "of text below the bars");
    warn(stray_closes_, "kept", "bar", "whose close lies outside high..low");
    warn(ways_[0].repeats, "kept", "bar", "in file order where a clock change or rounding repeats a time");
    if (!layout_.has_times())
      file.warnings.emplace_back("no column holds times, so the first row is taken as the oldest");
    if (const auto& at = layout_.prices; layout_.was_a_choice || layout_.unusual_order)
      file.warnings.push_back(fmt::format("took columns {}, {} and {} as high, low and close", at[high] + 1,
                                          at[low] + 1, at[close] + 1));
    return file;
  }

 private:
  enum class Kind { blank, bar, gap, remark, text };

  std::array<std::string_view, 3> prices_of(const Row& row) const {
    return {row[layout_.prices[high]], row[layout_.prices[low]], row[layout_.prices[close]]};
  }

  Kind kind_of(const Row& row) const {
    if (row.width == 0) return Kind::blank;
    const std::string_view date = row[layout_.date];
    const bool dated = layout_.date == no_column ? !is_summary(row) : std::ranges::any_of(date, is_digit);
    if (std::ranges::any_of(prices_of(row), is_number)) return dated ? Kind::bar : Kind::text;
    const bool is_comment = row[0].starts_with('#') && !is_missing(row[0]);
    if (is_comment || row.cells == layout_.header.cells) return Kind::remark;
    if (parse_date(date) || is_number(date))
      return std::ranges::all_of(prices_of(row), is_missing) ? Kind::gap : Kind::bar;
    return std::ranges::all_of(row.cells, is_missing) ? Kind::gap : Kind::text;
  }

  // 1.234 may be about one or about a thousand. Another price settles that, or else another column.
  std::optional<char> find_decimal_mark() const {
    std::optional<char> elsewhere;
    RowReader rows = layout_.rows;
    for (Row row; rows.next(row);) {
      if (kind_of(row) != Kind::bar) continue;
      for (std::size_t column = 0; column < row.width; ++column) {
        const std::string_view cell = row[column].substr(0, row[column].find_last_not_of("%KMB") + 1);
        const bool point = parse_number(cell, '.').has_value();
        const bool tells = point != parse_number(cell, ',').has_value();
        if (!tells || column == layout_.date || column == layout_.clock) continue;
        if (layout_.is_price(column) && column != layout_.prices[open]) return point ? '.' : ',';
        if (!elsewhere) elsewhere = point ? '.' : ',';
      }
    }
    return elsewhere;
  }

  std::optional<double> price(const Row& row, Role role) {
    const std::string_view cell = row[layout_.prices[role]];
    const std::optional<double> number = parse_number(cell, decimal_mark_.value_or('.'));
    if (!decimal_mark_ && role != open && number != parse_number(cell, ',')) {
      // Programs that separate by commas, or head columns as MetaTrader does, do not group by points.
      const bool metatrader = layout_.header[layout_.prices[high]].starts_with('<');
      const auto doubt = fmt::format("{} may be {} or {}", shown(cell), *number, *parse_number(cell, ','));
      if ((layout_.rows.delimiter != ',' && !metatrader) || cell.find(',') != cell.npos)
        throw error_at(row.line, doubt, "write it with one more decimal, or drop the thousands separators");
      decimal_mark_ = '.';
    }
    if (number ? std::abs(*number) <= 1e15 : is_missing(cell)) return number;
    const std::string mark = decimal_mark_ == ',' ? "comma, as others are" : "point, as others are";
    std::string fault = is_number(cell) ? "not written with a decimal " + mark : "not a number";
    if (number) fault = "beyond 1e15";
    throw error_at(row.line, fmt::format("the {}, {}, is {}", role_names[role], shown(cell), fault));
  }

  // Above the bars it is more of the header, and below them a footer. Anywhere else it is damage.
  void take_text(const Row& row) {
    const bool has_prices = std::ranges::all_of(prices_of(row), is_number) && !is_summary(row);
    if (bars_.empty() && !has_prices) return;
    const char* fault = has_prices ? " is not a date" : " does not begin a bar";
    if (footer_.count == 0) damage_ = shown(row[has_prices ? layout_.date : 0]) + fault;
    footer_.add(row);
  }

  void take_bar(const Row& row) {
    if (footer_.count > 0) throw error_at(footer_.first_line, damage_);
    for (const std::string_view cell : row.cells) {
      const auto parts = cell.find('\n') == cell.npos ? 1 : split(cell, layout_.rows.delimiter).size();
      if (parts >= 3 && parts >= layout_.least_cells) throw error_at(row.line, "a quote is not closed");
    }
    if (const std::size_t most = layout_.most_cells; row.width > most)
      throw error_at(row.line, fmt::format("there are {} cells where {} belong", row.width, most),
                     "name every column, and put quotes around cells that contain the separator");
    if (const std::size_t cells = row.cells.size(); cells < layout_.least_cells)
      throw error_at(row.line, fmt::format("there are only {} of {} cells", cells, layout_.least_cells));
    const std::array prices{price(row, open), price(row, high), price(row, low), price(row, close)};
    if (!prices[high] || !prices[low] || !prices[close]) return gaps_and_blanks_.add(row);
    const Bar bar{*prices[high], *prices[low], *prices[close]};
    if (bar.high < bar.low)
      throw error_at(row.line, fmt::format("the high, {}, is below the low, {}", bar.high, bar.low),
                     "correct the bar, or the names of the columns");
    if (bar.close > bar.high || bar.close < bar.low) stray_closes_.add(row);
    if (layout_.has_times()) take_time(row);
    bars_.push_back(bar);
    last_line_ = row.line;
  }

  // Only the order of times matters, so each is read in every way, and a way is dropped once it fails.
  void take_time(const Row& row) {
    const bool has_clock = layout_.clock != no_column;  // Then a number counts days.
    const std::string_view date = layout_.date == no_column ? "0" : row[layout_.date];
    const std::optional<double> number = parse_number(date, decimal_mark_.value_or('.'));
    const double count = number.value_or(parse_any_number(date).value_or(NAN)) * (has_clock ? day_s : 1);
    const bool rounded = !std::isnan(count) && date.find_first_of("eE") != date.npos;
    Time time = parse_date(date).value_or(Time{.seconds = {count, count, count}, .has_zone = true});
    const double clock_s = has_clock ? parse_clock(row[layout_.clock]).value_or(NAN) : 0;
    for (double& seconds : time.seconds) seconds += clock_s;
    time.has_clock |= has_clock;
    const Timeline last = ways_.back();
    for (auto way = ways_.begin(); way != ways_.end();)
      way = way->advance(time, rounded, row) ? way + 1 : ways_.erase(way);
    if (!ways_.empty()) return;
    const std::string text = shown(trim(fmt::format("{} {}", row[layout_.date], row[layout_.clock])));
    const double now_s = time.seconds[last.way];
    if (std::isnan(now_s)) throw error_at(row.line, text + " is not a date", write_iso_dates);
    const char* fault = now_s == last.last_s ? "also the time of" : "out of order after";
    throw error_at(row.line, fmt::format("{} is {} line {}", text, fault, last_line_),
                   "keep one instrument, with one row for each time, sorted by time");
  }

  const Layout& layout_;
  std::optional<char> decimal_mark_;
  std::vector<Bar> bars_;
  std::size_t last_line_ = 0;
  std::vector<Timeline> ways_{{.way = 0}, {.way = 1}, {.way = 2}};
  Tally gaps_, gaps_and_blanks_, footer_, stray_closes_;
  std::string damage_;  // What is wrong with the footer's first row, should a bar follow it.
};

}  // namespace

PriceFile parse_price_file(std::string bytes) {
  if (bytes.starts_with("PK\x03\x04")) throw UsageError{"it is a workbook or an archive", "save it as CSV"};
  if (is_in("{\" [{ [[", bytes.substr(0, 2))) throw UsageError{"it is JSON", "save it as CSV"};
  // UTF-16 that lacks its mark shows by the zero half of its first letter.
  if (const auto zero = bytes.find('\0'); zero < 2) bytes.insert(0, zero == 0 ? "\xfe\xff" : "\xff\xfe");
  if (has_utf16_mark(bytes) && bytes.size() % 2 != 0)
    throw UsageError{"this UTF-16 text ends inside a character", "export it again"};
  const std::string text = to_text(std::move(bytes));
  Layout layout = find_layout(text);
  std::size_t rows = 0;  // Those with a digit. Counting is far quicker than reading.
  for (bool counted = false; const char letter : layout.rows.rest) {
    rows += !counted && is_digit(letter) ? 1 : 0;
    counted = letter != '\n' && (counted || is_digit(letter));
  }
  if (rows > most_bars)
    throw UsageError{fmt::format("its {} rows are over the limit of {} bars", rows, most_bars), "shorten it"};
  BarReader reader{layout};
  // Only now is it known which way time runs, and so which of two unnamed columns opens a bar.
  const bool swapped = layout.continuity == (reader.newest_first() ? 1 : -1);
  if (layout.unusual_order ? !layout.has_times() : swapped)
    throw error_at(layout.rows.line, "no header names the columns, and two could be the close", add_a_header);
  if (!swapped) return reader.finish();
  std::swap(layout.prices[open], layout.prices[close]);
  return BarReader{layout}.finish();
}

PriceFile read_price_file(const std::string& path) {
  const std::string name = "--bars " + printable(path) + ": ";
  std::string bytes = read_file(path, 2 * GiB);
  try {
    PriceFile file = parse_price_file(std::move(bytes));
    for (std::string& warning : file.warnings) warning.insert(0, name);
    return file;
  } catch (const std::bad_alloc&) {
    throw out_of_memory(name + "it", "use a shorter period");
  } catch (const UsageError& error) {
    throw UsageError{name + cause_in(error.what()), fix_in(error.what())};
  }
}

}  // namespace shakedown::indicators
