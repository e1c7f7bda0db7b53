#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <map>
#include <tuple>

#include "core/encoding.hpp"
#include "core/text.hpp"
#include "suites/indicators/prices/table.hpp"

namespace shakedown::indicators {
namespace {

// Where two columns could fill a role, the one spelled earlier here does.
const std::vector<std::pair<Role, std::string_view>> spellings{
    {open, "open opening er?ffnung erster ouverture ouv apertura abertura otwarcie Откр 开盘 开盘价 始値"},
    {high,
     "high highest hoch h?chst haut hoog m?ximo m?xima maximo massimo najwyzszy najwy?szy Макс 最高 最高价 "
     "高値"},
    {low, "low lowest tief tiefst bas laag m?nimo m?nima minimo najnizszy najni?szy Мин 最低 最低价 安値"},
    {close,
     "close closing schluss schlusskurs cl?ture cloture slot cierre fechamento chiusura zamkniecie "
     "zamkni?cie 收盘 收盘价 終値"},
    {open, "o"},
    {high, "h hi max maximum"},
    {low, "l lo min minimum"},
    {close, "c last zuletzt letzter dernier ?ltimo ultimo"},
    {close, "settle settlement ltp"},
    {close, "price kurs Цена"}};
constexpr std::string_view fillers = "price prices px kurs plus day daily 24h in usd eur gbp jpy inr";
constexpr std::string_view time_words =
    "date time datetime timestamp stamp unix epoch datum zeit uhrzeit fecha hora heure czas "
    "Дата Время 日期 时间 日付";

// "2. adjHigh" and "ADJHIGH" both give "adj", "high".
std::vector<std::string> words_of(std::string_view name) {
  if (name.size() > 100) return {};
  if (const auto dot = name.find(". "); dot <= 2 && is_digit(name.front())) name.remove_prefix(dot + 2);
  std::string spaced;
  for (unsigned char last = ' '; const char byte : name) {
    const auto letter = static_cast<unsigned char>(byte);
    if (std::islower(last) != 0 && std::isupper(letter) != 0) spaced += ' ';
    spaced += std::isalnum(letter) != 0 || (letter >= 0x80 && letter != 0xa0) ? byte : ' ';
    last = letter;
  }
  std::vector<std::string> words;
  for (const std::string lower = lower_case(spaced); std::string_view word : split(lower, ' ')) {
    for (const std::string_view start : split("bid ask mid adj open high low close trade", ' ')) {
      const std::string_view rest = word.starts_with(start) ? word.substr(start.size()) : "";
      if (!is_in("open high low close price time date bid ask", rest)) continue;
      words.emplace_back(start);
      word = rest;
    }
    if (!word.empty()) words.push_back(mask_accents(word));
  }
  return words;
}

auto count_in(std::string_view list, const std::vector<std::string>& words) {
  return std::ranges::count_if(words, [&](const std::string& word) { return is_in(list, word); });
}

using PriceSet = std::map<Role, std::multimap<std::ptrdiff_t, std::size_t>>;  // Columns, by their spelling.

// The sets of prices in a header, by what else their names say: "adj", "bid", a ticker.
std::map<std::string, PriceSet> price_sets(const Row& row) {
  std::map<std::string, PriceSet> sets;
  for (std::size_t column = 0; column < row.width; ++column) {
    const std::vector<std::string> words = words_of(row[column]);
    const auto best = std::ranges::find_if(spellings, [&](auto one) { return count_in(one.second, words); });
    if (best == spellings.end() || count_in("time date timestamp", words) > 0) continue;
    std::string qualifier;
    for (const std::string& word : words) {
      // Close/Last is one name, but in C.Close the letter is a ticker.
      const auto is_synonym = [&](auto one) { return one.first == best->first && is_in(one.second, word); };
      const bool synonym = word.size() > 1 && std::ranges::any_of(spellings, is_synonym);
      if (!is_in(best->second, word) && !synonym && !is_in(fillers, word)) qualifier += word;
    }
    sets[qualifier][best->first].emplace(best - spellings.begin(), column);
  }
  return sets;
}

// Nothing if the row is no header. Throws UsageError if it is one that does not name one set of prices.
std::optional<Layout> read_header(const Row& row, const RowReader& below) {
  std::multimap<int, PriceSet, std::greater<>> ranked;  // Whole sets rank from 1, and the usual ones from 2.
  for (const auto& [name, set] : price_sets(row)) {
    if (set.contains(high) && set.contains(low) && set.contains(close)) {
      ranked.emplace(name.empty() ? 4 : name == "mid" ? 3 : name == "bid" ? 2 : 1, set);
    } else if (set.size() > 1 || (name.empty() && set.contains(close) && row.width > 1)) {
      ranked.emplace(0, set);
    }
  }
  if (ranked.empty()) return std::nullopt;
  auto [rank, set] = *ranked.begin();
  Layout layout{.rows = below, .header = row, .was_a_choice = ranked.size() - ranked.count(0) > 1};
  for (const auto& [role, columns] : set) layout.prices[role] = columns.begin()->second;
  const auto refuse = [&](const std::string& cause) {
    return error_at(row.line, cause, "export one instrument's high, low and close, under those names");
  };
  for (const Role role : {high, low, close}) {
    if (set[role].empty()) throw refuse(fmt::format("the header has no {} column", role_names[role]));
    if (const auto best = set[role].begin(); set[role].count(best->first) > 1)
      throw refuse(fmt::format("columns {} and {} both hold the {}", best->second + 1,
                               std::next(best)->second + 1, role_names[role]));
  }
  if (rank > 1 || !layout.was_a_choice) return layout;
  const std::size_t other = std::next(ranked.begin())->second[close].begin()->second;
  throw refuse(shown(row[layout.prices[close]]) + " and " + shown(row[other]) + " both hold a close");
}

// 2 for "Date", 1 for "Close time", and 0 for a name that says nothing of time.
int names_a_time(std::string_view name) {
  const std::vector<std::string> words = words_of(name);
  const auto times = count_in(time_words, words) + count_in("t ts dt data", words);  // Not as in "T.Volume".
  const auto others = count_in("gmt utc local trade trading bar open start ms s", words);
  if (times > 0 && times + others == std::ssize(words)) return 2;
  return count_in(time_words, words) > 0 || (words.size() == 1 && is_in("day month week", words[0])) ? 1 : 0;
}

bool has_numbers(const Row& row) { return std::ranges::count_if(row.cells, is_number) >= 3; }

// Also true of a damaged bar, which must not pass for a title. pandas heads unnamed columns 0, 1, 2.
bool looks_like_a_bar(const Row& row) {
  std::size_t counted = 0;
  const std::size_t first = row[0].empty() ? 1 : 0;
  while (row[first + counted] == std::to_string(counted)) ++counted;
  if (row.width < 4 || row[0].starts_with('#') || first + counted == row.cells.size()) return false;
  return has_numbers(row) || parse_date(row[0]);
}

// The top of a file, as one delimiter splits it.
struct Opening {
  std::optional<Layout> layout;  // From the last header, or else at the first bar.
  std::optional<UsageError> fault;

  // A title may read like a header too, so the last one counts.
  std::size_t rank() const { return layout ? 2 + layout->header.line : fault ? 1 : 0; }
};

Opening read_opening(RowReader rows) {
  Opening opening;
  bool has_names = false;
  std::size_t titles = 0;
  Row row;
  for (RowReader before = rows; titles < 100 && rows.next(row); before = rows) {
    titles += row.width > 0 ? 1 : 0;
    if (looks_like_a_bar(row)) {
      // One such row above a header is a summary. More are bars, which a later header must not hide.
      if (opening.layout) break;
      opening = {Layout{.rows = before, .was_a_choice = has_names}, has_names ? opening.fault : std::nullopt};
      continue;
    }
    has_names = has_names || row.width >= 4;
    try {
      if (const std::optional<Layout> named = read_header(row, rows)) opening = {named};
    } catch (const UsageError& fault) {
      if (!opening.layout) opening.fault = fault;
    }
  }
  return opening;
}

void find_times(Layout& layout, const Row& row) {
  const auto leads_unnamed = [&](std::size_t column) {
    return column < std::min(layout.prices[high], layout.prices[low]) && layout.header[column].empty();
  };
  enum Form { none, unreadable, number, date, unix_time, date_and_clock };
  const auto form_of = [](std::string_view cell) {
    if (const std::optional<Time> time = parse_date(cell)) return time->has_clock ? date_and_clock : date;
    const std::optional<double> value = parse_any_number(cell);
    if (!value) return parse_clock(cell) || is_missing(cell) ? none : unreadable;
    if (*value >= 1e8) return cell.find_first_of("eE") == cell.npos ? unix_time : number;  // Unless rounded.
    return *value >= 1e7 ? date : number;                                                  // 20240131.
  };
  // A readable date counts for more than a name, and a name for more than exactness.
  std::tuple best{false, 0, none};
  for (std::size_t column = 0; column < row.width; ++column) {
    const int name = names_a_time(layout.header[column]);
    const Form form = form_of(row[column]);
    // A small number is an index or a time of day, unless its name plainly says otherwise.
    const bool is_time = name == 2 || parse_date(row[column]) ||
                         (parse_any_number(row[column]) >= 10'000 && (name == 1 || leads_unnamed(column)));
    const std::tuple rank{form >= date, name, form};
    if (layout.is_price(column) || !is_time || form == none || rank <= best) continue;
    best = rank;
    layout.date = column;
  }
  if (std::get<Form>(best) >= unix_time) return;
  for (std::size_t column = 0; column < row.width && layout.clock == no_column; ++column) {
    const bool follows_date = column > 0 && column - 1 == layout.date && leads_unnamed(column);
    if (column == layout.date || layout.is_price(column) || !parse_clock(row[column])) continue;
    if (follows_date || row[column].find(':') <= 2 || names_a_time(layout.header[column]) == 2)
      layout.clock = column;
  }
}

using Quartets = std::vector<std::array<double, 4>>;

// One decimal mark for all, or 1,234 and 1,23 would not compare.
Quartets quartets_at(const std::vector<Row>& sample, std::size_t first, char decimal_mark) {
  Quartets quartets;
  for (const Row& row : sample) {
    const auto at = [&](std::size_t place) { return parse_number(row[first + place], decimal_mark); };
    if (at(0) && at(1) && at(2) && at(3)) quartets.push_back({*at(0), *at(1), *at(2), *at(3)});
  }
  return quartets;
}

// Gives four unnamed columns their roles, if two of them enclose the others in most bars.
std::optional<Layout> infer_prices(Layout layout, const Quartets& bars, std::size_t first) {
  const auto enclosed = [&](const std::array<std::size_t, 4>& at) {
    return std::ranges::count_if(bars, [&](const auto& bar) {
      return bar[at[high]] == std::ranges::max(bar) && bar[at[low]] == std::ranges::min(bar);
    });
  };
  std::array<std::size_t, 4> at{0, 1, 2, 3};
  for (auto order = at; std::ranges::next_permutation(order).found;) {
    if (order[open] < order[close] && enclosed(order) > enclosed(at)) at = order;
  }
  double range = 0, level = 0, moves = 0, gaps = 0, swapped_gaps = 0;
  for (std::size_t bar = 0; bar < bars.size(); ++bar) {
    range += bars[bar][at[high]] - bars[bar][at[low]];
    level += std::abs(bars[bar][at[low]]);
    if (bar == 0) continue;
    moves += std::abs(bars[bar][at[close]] - bars[bar - 1][at[close]]);
    gaps += std::abs(bars[bar][at[open]] - bars[bar - 1][at[close]]);
    swapped_gaps += std::abs(bars[bar][at[close]] - bars[bar - 1][at[open]]);
  }
  // A time or a volume among the four would make the bars far taller than the price and its moves.
  if (!(range <= std::max(2 * level, 20 * moves)) || 5 * enclosed(at) < 3 * std::ssize(bars)) return {};
  if (bars.size() >= 8 && gaps < 0.7 * swapped_gaps) layout.continuity = 1;
  if (bars.size() >= 8 && swapped_gaps < 0.7 * gaps) layout.continuity = -1;
  layout.prices = {first + at[open], first + at[high], first + at[low], first + at[close]};
  layout.unusual_order = at[high] != 1 || at[low] != 2;
  return layout;
}

// The first four neighbours that behave as open, high, low and close, in that order if there are any.
Layout find_prices(const Layout& layout, const std::vector<Row>& sample) {
  std::optional<Layout> unusual;
  for (std::size_t first = 0; first + 4 <= std::min<std::size_t>(layout.most_cells, 32); ++first) {
    Quartets bars = quartets_at(sample, first, '.');
    if (Quartets others = quartets_at(sample, first, ','); others.size() > bars.size()) bars = others;
    const auto found = 2 * bars.size() < sample.size() ? std::nullopt : infer_prices(layout, bars, first);
    if (found && !found->unusual_order) return *found;
    if (found && found->continuity != 0 && !unusual) unusual = found;
  }
  if (unusual) return *unusual;
  throw error_at(layout.rows.line, "no header names the columns, and the prices are unclear", add_a_header);
}

// Learns the rest from the first rows of numbers, and from the earliest of those of the commonest width.
Layout complete(Layout layout) {
  std::vector<Row> sample;
  std::map<std::size_t, std::size_t> widths;
  std::size_t usual = layout.header.width;
  RowReader rows = layout.rows;
  for (Row row; sample.size() < 500 && rows.next(row);) {
    if (!has_numbers(row) || row[0].starts_with('#') || row[0] == "Ticker") continue;
    sample.push_back(row);
    if (++widths[row.cells.size()] > widths[usual]) usual = row.cells.size();
  }
  const auto typical = std::ranges::find(sample, usual, [](const Row& row) { return row.cells.size(); });
  const bool named = layout.header.width > 0;
  layout.most_cells = named ? layout.header.cells.size() : usual;
  if (!named) layout = find_prices(layout, sample);
  layout.least_cells = named ? std::min(layout.header.width, usual) : typical->width;
  if (!sample.empty()) find_times(layout, *typical);
  return layout;
}

}  // namespace

Layout find_layout(std::string_view text) {
  // The comma comes last, since it also stands inside numbers.
  const auto by = [&](char delimiter) { return read_opening({text, delimiter}); };
  const auto [layout, fault] = std::ranges::max({by('\t'), by(';'), by('|'), by(',')}, {}, &Opening::rank);
  if (fault) throw UsageError{*fault};
  if (layout) return complete(*layout);
  RowReader lines{text, '\r'};
  for (Row row; lines.next(row);) {
    if (row.width > 0) throw error_at(row.line, shown(row[0]) + " does not begin a table", "save it as CSV");
  }
  throw UsageError{"it is empty", "export it again"};
}

}  // namespace shakedown::indicators
