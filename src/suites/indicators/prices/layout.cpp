#include "suites/indicators/prices/layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <tuple>

#include "suites/indicators/prices/values.hpp"

namespace shakedown::indicators {
namespace {

// The comma comes last, since it also stands inside numbers.
constexpr std::array delimiters{'\t', ';', '|', ','};
constexpr std::size_t most_title_rows = 100;
constexpr std::size_t sample_rows = 500;

std::size_t count_numbers(const Row& row) {
  return static_cast<std::size_t>(
      std::ranges::count_if(row.cells, [](auto cell) { return parse_any_number(cell).has_value(); }));
}

// pandas heads unnamed columns with their numbers.
bool numbers_the_columns(const Row& row) {
  const std::size_t first = row[0].empty() ? 1 : 0;
  for (std::size_t column = first; column < row.cells.size(); ++column) {
    if (row[column] != std::to_string(column - first)) return false;
  }
  return true;
}

// Also true of a damaged bar, which must not pass for a title.
bool looks_like_a_bar(const Row& row) {
  if (row.filled_width() < 4 || row[0].starts_with('#') || numbers_the_columns(row)) return false;
  return count_numbers(row) >= 3 || parse_stamp(row[0]);
}

// Rows that are mostly numbers. Any amount of empty ones may come first.
std::vector<Row> sample_of(RowReader rows) {
  std::vector<Row> sample;
  for (Row row; sample.size() < sample_rows && rows.next(row);) {
    if (count_numbers(row) >= 3 && !row[0].starts_with('#') && row[0] != "Ticker") sample.push_back(row);
  }
  return sample;
}

// Of two that are as common, the earlier.
std::size_t usual_width(const std::vector<Row>& sample) {
  std::map<std::size_t, std::size_t> counts;
  std::size_t usual = 0;
  for (const Row& row : sample) {
    if (++counts[row.cells.size()] > counts[usual]) usual = row.cells.size();
  }
  return usual;
}

// The top of a file, as one delimiter splits it.
struct Opening {
  std::optional<Layout> named;
  std::optional<UsageError> fault;
  std::optional<RowReader> first_bar;
  bool has_unknown_header = false;
};

Opening read_opening(RowReader rows) {
  Opening opening;
  Row row;
  std::size_t bars = 0;
  for (std::size_t titles = 0; titles < most_title_rows;) {
    const RowReader before = rows;
    if (!rows.next(row)) break;
    if (row.filled_width() == 0) continue;
    ++titles;
    if (looks_like_a_bar(row)) {
      if (!opening.first_bar) opening.first_bar = before;
      // One such row above a header is a summary. More are bars, which a later header must not hide.
      if (opening.named || ++bars > 1) break;
      continue;
    }
    const Header header = read_header(row);
    if (header.columns) {
      opening.named = Layout{.rows = rows, .header = row, .prices = *header.columns};
      opening.named->worth_stating = header.has_other_prices;
    } else if (!opening.first_bar) {
      if (header.fault) opening.fault = header.fault;
      if (row.filled_width() >= 4) opening.has_unknown_header = true;
    }
  }
  return opening;
}

bool is_price(const Layout& layout, std::size_t column) {
  const PriceColumns& prices = layout.prices;
  return column == prices.open || column == prices.high || column == prices.low || column == prices.close;
}

// From the least to the most exact.
enum class TimeForm { none, unreadable, number, date, unix_time, date_and_clock };

TimeForm form_of(std::string_view cell) {
  if (const std::optional<Stamp> stamp = parse_stamp(cell))
    return stamp->clock_s ? TimeForm::date_and_clock : TimeForm::date;
  const std::optional<double> number = parse_any_number(cell);
  if (!number) return parse_clock(cell) || is_missing(cell) ? TimeForm::none : TimeForm::unreadable;
  const bool rounded = cell.find_first_of("eE") != std::string_view::npos;
  if (*number >= 1e8 && !rounded) return TimeForm::unix_time;
  return *number >= 1e7 && *number < 1e8 ? TimeForm::date : TimeForm::number;  // 20240131 is a date.
}

void find_times(Layout& layout, const Row& row) {
  const auto name_of = [&](std::size_t column) {
    return layout.header ? time_name((*layout.header)[column]) : TimeName::none;
  };
  const auto leads_unnamed = [&](std::size_t column) {
    return column < std::min(layout.prices.high, layout.prices.low) &&
           (!layout.header || (*layout.header)[column].empty());
  };
  // A readable date counts for more than a name, and a name for more than exactness.
  std::tuple best{false, TimeName::none, TimeForm::none};
  for (std::size_t column = 0; column < row.cells.size(); ++column) {
    const TimeName name = name_of(column);
    const TimeForm form = form_of(row[column]);
    // A small number is an index or a time of day, unless its name plainly says otherwise.
    const bool is_small = form == TimeForm::number && parse_any_number(row[column]) < 10'000;
    const bool is_time =
        name == TimeName::plain || parse_stamp(row[column]) ||
        (form >= TimeForm::number && !is_small && (name != TimeName::none || leads_unnamed(column)));
    const std::tuple rank{form >= TimeForm::date, name, form};
    if (is_price(layout, column) || !is_time || form == TimeForm::none || rank <= best) continue;
    best = rank;
    layout.date = column;
  }
  if (std::get<TimeForm>(best) >= TimeForm::unix_time) return;
  for (std::size_t column = 0; column < row.cells.size() && !layout.clock; ++column) {
    if (column == layout.date || is_price(layout, column) || !parse_clock(row[column])) continue;
    const bool follows_date = layout.date && column == *layout.date + 1 && leads_unnamed(column);
    if (row[column].find(':') != std::string_view::npos || name_of(column) == TimeName::plain || follows_date)
      layout.clock = column;
  }
}

using Quartet = std::array<double, 4>;

// The rows in which four neighbouring columns all hold numbers.
std::vector<Quartet> quartets_at(const std::vector<Row>& sample, std::size_t first) {
  // One decimal mark for all, or 1,234 and 1,23 would not compare.
  std::vector<Quartet> most;
  for (const Decimal decimal : {Decimal::point, Decimal::comma}) {
    std::vector<Quartet> quartets;
    for (const Row& row : sample) {
      Quartet quartet{};
      for (std::size_t at = 0; at < quartet.size(); ++at)
        quartet[at] = parse_number(row[first + at], decimal).value_or(NAN);
      if (std::ranges::none_of(quartet, [](double price) { return std::isnan(price); }))
        quartets.push_back(quartet);
    }
    if (quartets.size() > most.size()) most = std::move(quartets);
  }
  return most;
}

// The places of the two columns that enclose the others in most bars.
std::optional<PriceColumns> enclosing_pair(const std::vector<Quartet>& bars) {
  const auto enclosed = [&](const PriceColumns& places) {
    return std::ranges::count_if(bars, [&](const Quartet& bar) {
      return bar[places.high] == std::ranges::max(bar) && bar[places.low] == std::ranges::min(bar);
    });
  };
  PriceColumns best{0, 1, 2, 3};
  std::array<std::size_t, 4> order{0, 1, 2, 3};
  while (std::ranges::next_permutation(order).found) {
    const PriceColumns places{order[0], order[1], order[2], order[3]};
    if (order[0] < order[3] && enclosed(places) > enclosed(best)) best = places;
  }
  if (static_cast<double>(enclosed(best)) < 0.6 * static_cast<double>(bars.size())) return std::nullopt;
  return best;
}

// A time or a volume among the four would make the bars far taller than the price and its moves.
bool are_prices(const std::vector<Quartet>& bars, const PriceColumns& places) {
  double range = 0;
  double level = 0;
  double moves = 0;
  for (std::size_t at = 0; at < bars.size(); ++at) {
    range += bars[at][places.high] - bars[at][places.low];
    level += std::abs(bars[at][places.low]);
    if (at > 0) moves += std::abs(bars[at][places.close] - bars[at - 1][places.close]);
  }
  return range <= std::max(2 * level, 20 * moves);
}

Continuity continuity_of(const std::vector<Quartet>& bars, const PriceColumns& places) {
  constexpr std::size_t least_bars = 8;
  constexpr double clear_ratio = 0.7;
  double gaps = 0;
  double swapped_gaps = 0;
  for (std::size_t at = 1; at < bars.size(); ++at) {
    gaps += std::abs(bars[at][*places.open] - bars[at - 1][places.close]);
    swapped_gaps += std::abs(bars[at][places.close] - bars[at - 1][*places.open]);
  }
  if (bars.size() < least_bars) return Continuity::unclear;
  if (gaps < clear_ratio * swapped_gaps) return Continuity::as_assumed;
  return swapped_gaps < clear_ratio * gaps ? Continuity::swapped : Continuity::unclear;
}

// The first four neighbours that behave as open, high, low and close, in that order if there are any.
bool infer_prices(Layout& layout, const std::vector<Row>& sample) {
  constexpr std::size_t most_searched = 32;
  for (const bool unusual : {false, true}) {
    for (std::size_t first = 0; first + 4 <= std::min(layout.most_cells, most_searched); ++first) {
      const std::vector<Quartet> bars = quartets_at(sample, first);
      if (bars.empty() || 2 * bars.size() < sample.size()) continue;
      const std::optional<PriceColumns> places = enclosing_pair(bars);
      if (!places || !are_prices(bars, *places) || unusual == (places->high == 1 && places->low == 2))
        continue;
      layout.continuity = continuity_of(bars, *places);
      if (unusual && layout.continuity == Continuity::unclear) continue;
      layout.prices = {first + *places->open, first + places->high, first + places->low,
                       first + places->close};
      layout.unusual_order = unusual;
      return true;
    }
  }
  return false;
}

const Row& typical_row(const std::vector<Row>& sample) {
  const std::size_t width = usual_width(sample);
  return *std::ranges::find_if(sample, [&](const Row& row) { return row.cells.size() == width; });
}

Layout named_layout(Layout layout) {
  const std::vector<Row> sample = sample_of(layout.rows);
  layout.most_cells = layout.header->cells.size();
  layout.least_cells = layout.header->filled_width();
  if (sample.empty()) return layout;
  layout.least_cells = std::min(layout.least_cells, usual_width(sample));
  find_times(layout, typical_row(sample));
  return layout;
}

Layout unnamed_layout(const Opening& opening) {
  Layout layout{.rows = *opening.first_bar};
  const std::vector<Row> sample = sample_of(layout.rows);
  layout.most_cells = usual_width(sample);
  if (!infer_prices(layout, sample)) {
    Row row;
    layout.rows.next(row);
    throw error_at(row.line,
                   "no header names the columns, and no four in a row are clearly open, high, low and close",
                   "put a header such as Date,Open,High,Low,Close above this line");
  }
  layout.least_cells = typical_row(sample).filled_width();
  layout.worth_stating = layout.unusual_order || opening.has_unknown_header;
  find_times(layout, typical_row(sample));
  return layout;
}

}  // namespace

Layout find_layout(std::string_view text) {
  std::vector<Opening> openings;
  openings.reserve(delimiters.size());
  for (const char delimiter : delimiters) openings.push_back(read_opening({text, delimiter}));

  // A title may read like a header too, so the last one counts.
  const auto header_line = [](const Opening& opening) {
    return opening.named ? opening.named->header->line : 0;
  };
  const Opening& latest = *std::ranges::max_element(openings, {}, header_line);
  if (latest.named) return named_layout(*latest.named);

  for (const Opening& opening : openings) {
    if (opening.first_bar && opening.fault && opening.has_unknown_header) throw UsageError{*opening.fault};
    if (opening.first_bar) return unnamed_layout(opening);
  }
  for (const Opening& opening : openings) {
    if (opening.fault) throw UsageError{*opening.fault};
  }
  Row row;
  for (RowReader rows{text, '\0'}; rows.next(row);) {
    if (row.filled_width() == 0) continue;
    throw error_at(row.line, fmt::format("{} does not begin a table of prices", shown(row[0])),
                   "give high, low and close in columns that commas, semicolons or tabs separate");
  }
  throw UsageError{"it is empty", "export it again"};
}

}  // namespace shakedown::indicators
