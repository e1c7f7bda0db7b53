#include "suites/indicators/prices/price_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/files.hpp"
#include "core/memory_limit.hpp"
#include "core/text.hpp"
#include "suites/indicators/prices/timeline.hpp"

namespace shakedown::indicators {
namespace {

std::array<std::string_view, 3> price_cells(const Layout& layout, const Row& row) {
  return {row[layout.prices.high], row[layout.prices.low], row[layout.prices.close]};
}

enum class RowKind { blank, bar, gap, remark, text };

bool names_a_summary(std::string_view cell) {
  const std::string word = lower_case(cell.substr(0, cell.find_first_of(" :")));
  return word == "total" || word == "totals" || word == "sum" || word == "average" || word == "ticker";
}

RowKind kind_of(const Layout& layout, const Row& row) {
  if (row.filled_width() == 0) return RowKind::blank;
  const auto prices = price_cells(layout, row);
  const auto has_digit = [](std::string_view cell) { return std::ranges::any_of(cell, is_digit); };
  const bool has_number =
      std::ranges::any_of(prices, [](auto cell) { return parse_any_number(cell).has_value(); });
  if (!has_number && row[0].starts_with('#') && !is_missing(row[0])) return RowKind::remark;
  if (!has_number && layout.header && row.cells == layout.header->cells) return RowKind::remark;
  if (has_number && layout.date) return has_digit(row[*layout.date]) ? RowKind::bar : RowKind::text;
  if (has_number) return names_a_summary(row[0]) ? RowKind::text : RowKind::bar;

  const bool is_dated =
      layout.date && (parse_stamp(row[*layout.date]) || parse_any_number(row[*layout.date]));
  if (std::ranges::all_of(prices, is_missing))
    return is_dated || std::ranges::all_of(row.cells, is_missing) ? RowKind::gap : RowKind::text;
  return is_dated ? RowKind::bar : RowKind::text;
}

// The one decimal mark with which a cell is a number.
std::optional<Decimal> decimal_shown_by(std::string_view cell) {
  const bool point = parse_number(cell, Decimal::point).has_value();
  if (point == parse_number(cell, Decimal::comma).has_value()) return std::nullopt;
  return point ? Decimal::point : Decimal::comma;
}

// 1.234 may be about one or about a thousand. Another price settles that, or else another column.
Decimal find_decimal(const Layout& layout) {
  std::optional<Decimal> elsewhere;
  std::optional<std::pair<std::size_t, std::string_view>> doubt;
  RowReader rows = layout.rows;
  for (Row row; rows.next(row);) {
    if (kind_of(layout, row) != RowKind::bar) continue;
    for (const std::string_view cell : price_cells(layout, row)) {
      if (const auto decimal = decimal_shown_by(cell)) return *decimal;
      if (!doubt && parse_number(cell, Decimal::point) != parse_number(cell, Decimal::comma))
        doubt = {row.line, cell};
    }
    for (std::size_t column = 0; column < row.cells.size() && !elsewhere; ++column) {
      const std::string_view cell = row[column];
      if (column != layout.date && column != layout.clock)
        elsewhere = decimal_shown_by(cell.substr(0, cell.find_last_not_of("%KMB") + 1));
    }
  }
  if (elsewhere || !doubt) return elsewhere.value_or(Decimal::point);
  // Programs that separate by commas, or head columns as MetaTrader does, do not group by points.
  const bool from_a_program =
      rows.delimiter() == ',' || (layout.header && (*layout.header)[layout.prices.high].starts_with('<'));
  const auto [line, cell] = *doubt;
  if (from_a_program && cell.find(',') == std::string_view::npos) return Decimal::point;
  throw error_at(line,
                 fmt::format("{} may be {} or {}, and no other number in the file tells which", shown(cell),
                             *parse_number(cell, Decimal::point), *parse_number(cell, Decimal::comma)),
                 "write this price with one more decimal, or save the file without thousands separators");
}

// One pass over the rows.
class BarReader {
 public:
  explicit BarReader(const Layout& layout)
      : layout_{layout}, decimal_{find_decimal(layout)}, timeline_{layout, decimal_} {
    RowReader rows = layout.rows;
    for (Row row; rows.next(row);) take(row);
    if (bars.empty()) {
      throw error_at(layout.header ? layout.header->line : 1, "no row below has a high, a low and a close",
                     "export a period that has prices");
    }
    order = timeline_.order();
    if (order.newest_first) std::ranges::reverse(bars);
  }

  std::vector<Bar> bars;
  Timeline::Order order;
  std::size_t first_line = 0;
  Tally gaps;
  Tally stray_closes;
  Tally footer;

 private:
  void take(const Row& row) {
    switch (kind_of(layout_, row)) {
      case RowKind::blank:
        if (!bars.empty()) blanks_.add(row.line);
        return;
      case RowKind::gap:
        return gaps.add(row.line);
      case RowKind::remark:
        return;
      case RowKind::text:
        return take_text(row);
      case RowKind::bar:
        return take_bar(row);
    }
  }

  // Above the bars it is more of the header, and below them a footer. Anywhere else it is damage.
  void take_text(const Row& row) {
    const bool has_prices = std::ranges::all_of(price_cells(layout_, row),
                                                [](auto cell) { return parse_any_number(cell).has_value(); });
    if (bars.empty() && (!has_prices || names_a_summary(row[0]))) return;
    if (footer.count == 0) {
      const std::string cause = has_prices && layout_.date
                                    ? fmt::format("{} is not a date or time", shown(row[*layout_.date]))
                                    : fmt::format("{} does not begin a bar", shown(row[0]));
      stray_text_ = error_at(row.line, cause, "correct or remove that line");
    }
    footer.add(row.line);
  }

  void take_bar(const Row& row) {
    if (stray_text_) throw UsageError{*stray_text_};
    check_shape(row);
    // Blank lines count only between bars.
    if (blanks_.count > 0 && (gaps.count == 0 || blanks_.first_line < gaps.first_line))
      gaps.first_line = blanks_.first_line;
    gaps.count += std::exchange(blanks_, {}).count;

    if (layout_.prices.open) price(row, *layout_.prices.open, "open");
    const auto high = price(row, layout_.prices.high, "high");
    const auto low = price(row, layout_.prices.low, "low");
    const auto close = price(row, layout_.prices.close, "close");
    if (!high || !low || !close) return gaps.add(row.line);
    if (*high < *low) {
      throw error_at(row.line, fmt::format("the high, {}, is below the low, {}", *high, *low),
                     "correct the bar, or the names of the columns");
    }
    if (*close > *high || *close < *low) stray_closes.add(row.line);
    if (layout_.date || layout_.clock) timeline_.add(row);
    if (bars.empty()) first_line = row.line;
    bars.push_back({*high, *low, *close});
  }

  void check_shape(const Row& row) const {
    if (row.swallowed_delimiters + 1 >= std::max<std::size_t>(layout_.least_cells, 3))
      throw error_at(row.line, "a quote is not closed until a later row", "close or remove it");
    if (row.filled_width() > layout_.most_cells) {
      throw error_at(
          row.line, fmt::format("there are {} cells where {} belong", row.filled_width(), layout_.most_cells),
          "name every column, and put quotes around cells that contain the separator");
    }
    if (row.cells.size() < layout_.least_cells) {
      throw error_at(row.line,
                     fmt::format("there are only {} of {} cells", row.cells.size(), layout_.least_cells),
                     "complete or remove that line; the file may be cut short");
    }
  }

  std::optional<double> price(const Row& row, std::size_t column, const char* name) const {
    const std::string_view cell = row[column];
    const std::optional<double> number = parse_number(cell, decimal_);
    if (number ? std::abs(*number) <= largest_price : is_missing(cell)) return number;
    const char* fault = number                    ? "beyond 1e15"
                        : !parse_any_number(cell) ? "not a number"
                        : decimal_ == Decimal::point
                            ? "not written with a decimal point, as other prices are"
                            : "not written with a decimal comma, as other prices are";
    throw error_at(row.line, fmt::format("the {}, {}, is {}", name, shown(cell), fault),
                   "correct that cell, or remove the line");
  }

  const Layout& layout_;
  Decimal decimal_;
  Timeline timeline_;
  Tally blanks_;
  std::optional<UsageError> stray_text_;
};

std::vector<std::string> warnings_of(const Layout& layout, const BarReader& reader) {
  std::vector<std::string> warnings;
  const auto report = [&](const Tally& tally, const char* verb, const char* noun, const char* what) {
    if (tally.count == 0) return;
    warnings.push_back(fmt::format("{} {} {} ({}line {})", verb, count_of(tally.count, noun), what,
                                   tally.count > 1 ? "the first on " : "", tally.first_line));
  };
  report(reader.gaps, "skipped", "row", "with empty or null prices");
  report(reader.footer, "skipped", "row", "of text below the bars");
  report(reader.stray_closes, "kept", "bar", "whose close lies outside high..low");
  report(reader.order.repeats, "kept", "bar",
         "in file order where a clock change or rounding repeats a time");
  if (!layout.date && !layout.clock)
    warnings.emplace_back("no column holds times, so the first row is taken as the oldest");
  if (layout.worth_stating) {
    warnings.push_back(fmt::format("took columns {}, {} and {} as high, low and close",
                                   layout.prices.high + 1, layout.prices.low + 1, layout.prices.close + 1));
  }
  return warnings;
}

}  // namespace

PriceFile parse_price_file(std::string bytes) {
  const std::string text = to_utf8(std::move(bytes));
  Layout layout = find_layout(text);
  if (const std::size_t rows = layout.rows.count_lines_with_digits(); rows > most_bars) {
    throw UsageError{fmt::format("its {} rows are over the limit of {} bars", rows, most_bars),
                     "use a shorter period"};
  }
  std::optional<BarReader> reader{layout};
  // Only now is it known which way time runs, and so which of two unnamed columns opens a bar.
  const Continuity contrary = reader->order.newest_first ? Continuity::as_assumed : Continuity::swapped;
  const bool direction_known = layout.date || layout.clock;
  if (layout.unusual_order ? !direction_known : layout.continuity == contrary) {
    throw error_at(reader->first_line,
                   fmt::format("no header names the columns, and the close may be column {} or {}",
                               *layout.prices.open + 1, layout.prices.close + 1),
                   "put a header such as Date,Open,High,Low,Close above this line");
  }
  if (layout.continuity == contrary) {
    std::swap(*layout.prices.open, layout.prices.close);
    reader.emplace(layout);
  }
  return {.bars = std::move(reader->bars), .warnings = warnings_of(layout, *reader)};
}

PriceFile read_price_file(const std::string& path) {
  const std::string name = "--bars " + printable(path) + ": ";
  std::string bytes = read_file(path, largest_price_file);
  try {
    PriceFile file = parse_price_file(std::move(bytes));
    for (std::string& warning : file.warnings) warning.insert(0, name);
    return file;
  } catch (const std::bad_alloc&) {
    throw out_of_memory(name + "it", "use a shorter period");
  } catch (const UsageError& error) {
    const std::string_view message = error.what();
    constexpr std::string_view joint = ". Fix: ";
    const std::size_t at = message.rfind(joint);
    throw UsageError{name + std::string{message.substr(0, at)},
                     std::string{message.substr(at + joint.size())}};
  }
}

}  // namespace shakedown::indicators
