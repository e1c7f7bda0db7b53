#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "core/encoding.hpp"
#include "core/numbers.hpp"
#include "core/text.hpp"
#include "suites/indicators/prices/table.hpp"

namespace shakedown::indicators {
namespace {

using Words = std::initializer_list<std::string_view>;

// Single bytes above 0x7f are how Windows-1252 writes a no-break space, €, £, ¥ and ’.
const Words spaces{" ", "\xa0", "\u202f", "\u2009"};
constexpr std::string_view currency_list =
    "$ US$ A$ C$ CA$ HK$ NZ$ R$ S$ € £ ¥ ￥ ₹ ₩ ₽ ₺ ₿ zł kr. kr Rs. Rs \x80 \xa3 \xa5 "
    "USDT USD EUR GBP GBX JPY CHF CAD AUD CNY HKD INR KRW BRL SEK NOK DKK PLN";
const std::vector currencies = split(currency_list, ' ');
constexpr std::string_view date_fillers = "年 月 년 월 de st nd rd th";
// How they begin in English, German, French, Spanish, Italian, Portuguese and Dutch.
constexpr std::array months{
    "jan ene gen",  "feb fev f?v",    "mar m?r mrz mrt", "apr avr abr", "may mai mag mei",
    "jun juin giu", "jul juil lug",   "aug ao? ago",     "sep set",     "oct okt ott out",
    "nov",          "dec dez d?c dic"};

bool take(std::string_view& text, const auto& choices) {
  const auto found = std::ranges::find_if(choices, [&](auto choice) { return text.starts_with(choice); });
  if (found != choices.end()) text.remove_prefix(found->size());
  return found != choices.end();
}
bool take(std::string_view& text, Words choices) { return take<Words>(text, choices); }

std::string_view take_while(std::string_view& text, bool (*wanted)(char)) {
  const std::string_view run{text.begin(), std::ranges::find_if_not(text, wanted)};
  text.remove_prefix(run.size());
  return run;
}

void skip_spaces(std::string_view& text, Words marks = {}) {
  while (take(text, spaces) || take(text, marks)) continue;
}

void skip_currency(std::string_view& text) {
  skip_spaces(text);
  if (!text.empty() && !is_digit(text.front()) && take(text, currencies)) skip_spaces(text);
}

// Appends the digits before the decimal mark. Groups are of three, or in India of two before the last.
bool take_whole_part(std::string_view& text, char decimal_mark, std::string& digits) {
  digits = take_while(text, is_digit);
  if (digits.empty() || digits.size() > 3 || digits.front() == '0') return true;
  std::size_t last_group = 3;
  for (std::string_view rest = text;
       take(rest, {decimal_mark == '.' ? "," : ".", "'", "’", "\x92"}) || take(rest, spaces); text = rest) {
    const std::string_view group = take_while(rest, is_digit);
    if (group.empty()) break;
    if (group.size() != 3 && (group.size() != 2 || text.front() != ',')) return false;
    digits += group;
    last_group = group.size();
  }
  return last_group == 3;
}

int to_int(std::string_view digits) { return to_number<int>(digits).value_or(0); }
bool is_letter(char letter) { return (letter >= 'a' && letter <= 'z') || (letter & 0x80) != 0; }

double midnight_s(const std::string& year, const std::string& month, const std::string& day) {
  const int century = year.size() > 2 ? 0 : to_int(year) < 69 ? 2000 : 1900;
  const auto date = std::chrono::year{century + to_int(year)} / to_int(month) / to_int(day);
  if (month.size() > 2 || day.size() > 2 || !date.ok()) return NAN;
  return std::chrono::duration<double>{std::chrono::sys_days{date}.time_since_epoch()}.count();
}

// `text` is in lower case, here and below.
std::optional<Time> take_date(std::string_view& text) {
  std::vector<std::string> parts;
  std::optional<std::size_t> month_at;
  for (; parts.size() < 3 && !text.empty(); skip_spaces(text, {"-", "/", ".", ",", "_", "日", "일"})) {
    if (const std::string digits{take_while(text, is_digit)}; parts.empty() && digits.size() == 8) {
      parts = {digits.substr(0, 4), digits.substr(4, 2), digits.substr(6)};
    } else if (!digits.empty()) {
      if (digits.size() == 3 || digits.size() > 4) return std::nullopt;
      parts.push_back(digits);
    } else if (const std::string word = mask_accents(take_while(text, is_letter));
               !is_in(date_fillers, word)) {
      std::string_view rest = word;
      if (take(rest, {"mon", "tue", "wed", "thu", "fri", "sat", "sun"})) continue;
      const auto month = std::ranges::find_if(months, [&](auto one) { return take(rest, split(one, ' ')); });
      if (month == months.end() || std::exchange(month_at, parts.size())) return std::nullopt;
      parts.push_back(std::to_string(month - months.begin() + 1));
    }
  }
  const auto is_year = [&](std::size_t at) { return parts[at].size() > 2; };
  const bool whole_month = parts.size() == 2 && (month_at || is_year(0) != is_year(1));
  if (whole_month && (month_at == 0 || is_year(1))) std::swap(parts[0], parts[1]);  // Jan 24, 01/2024.
  if (whole_month) parts.emplace_back("1");
  if (parts.size() < 3) return std::nullopt;
  Time time{.seconds = {midnight_s(parts[2], parts[0], parts[1]), midnight_s(parts[2], parts[1], parts[0]),
                        midnight_s(parts[0], parts[1], parts[2])},
            .lacks_century = !is_year(0) && !is_year(2)};
  const bool year_first = whole_month || is_year(0);
  if (year_first || month_at) time.seconds.fill(double{time.seconds[year_first ? 2 : month_at == 0 ? 0 : 1]});
  return time;
}

std::optional<double> take_clock(std::string_view& text) {
  const std::string_view digits = take_while(text, is_digit);
  if (digits.empty() || digits.size() > 6) return std::nullopt;
  const auto digits_after = [&](Words marks) { return take(text, marks) ? take_while(text, is_digit) : ""; };
  const bool packed = digits.size() > 2;  // 930 or 093015.
  const int hhmmss = to_int(digits) * (digits.size() > 4 ? 1 : 100);
  int hour = packed ? hhmmss / 10'000 : to_int(digits);
  const int minute = packed ? hhmmss / 100 % 100 : to_int(digits_after({":", "."}));
  const int second = packed ? hhmmss % 100 : to_int(digits_after({":", "."}));
  const double fraction = to_number<double>("0." + std::string{digits_after({".", ","})}).value_or(0);
  skip_spaces(text);
  if (take(text, {"am", "a.m.", "-am", "-a.m."})) hour %= 12;
  if (take(text, {"pm", "p.m.", "-pm", "-p.m."})) hour = hour % 12 + 12;
  if (hour > 24 || minute > 59 || second > 60) return std::nullopt;
  return hour * 3600 + minute * 60 + second + fraction;
}

std::string_view take_cell(std::string_view& text, char delimiter) {
  const auto ends_cell = [&](char letter) { return letter == delimiter || letter == '\n'; };
  const std::string_view plain{text.begin(), std::ranges::find_if(text, ends_cell)};
  // ="1" keeps a spreadsheet from reformatting a cell. A quote that does not enclose the cell is text.
  if (trim(plain).starts_with('"') || trim(plain).starts_with("=\"")) {
    const std::size_t start = text.find('"') + 1;
    std::size_t end = text.find('"', start);
    while (end < text.size() && text.substr(end).starts_with("\"\"")) end = text.find('"', end + 2);
    const std::size_t after = std::min(text.find_first_not_of(' ', end + 1), text.size());
    if (end < text.size() && (after == text.size() || ends_cell(text[after])))
      return trim(std::exchange(text, text.substr(after)).substr(start, end - start));
  }
  text.remove_prefix(plain.size());
  return trim(plain);
}

}  // namespace

bool RowReader::next(Row& row) {
  if (rest.empty()) return false;
  const std::string_view before = rest;
  row = {.line = line};
  for (bool more = true; more; rest.remove_prefix(rest.empty() ? 0 : 1)) {
    if (row.cells.size() == 16'384) throw error_at(line, "there are over 16384 columns");
    row.cells.push_back(take_cell(rest, delimiter));
    if (!row.cells.back().empty()) row.width = row.cells.size();
    more = rest.starts_with(delimiter);
  }
  const std::string_view text = before.substr(0, before.size() - rest.size());
  if (text.find('\0') != text.npos) throw error_at(line, "there is a zero byte", "save the file as CSV text");
  line += static_cast<std::size_t>(std::ranges::count(text, '\n'));
  return true;
}

UsageError error_at(std::size_t line, const std::string& cause, const char* fix) {
  return UsageError{"line " + std::to_string(line) + ": " + cause, fix};
}

std::string shown(std::string_view cell) {
  return "'" + printable(cell.substr(0, 40)) + (cell.size() > 40 ? "...'" : "'");
}

std::string mask_accents(std::string_view word) {
  std::string masked;
  for (const char letter : word) {
    if ((letter & 0x80) == 0 || !masked.ends_with('?')) masked += (letter & 0x80) == 0 ? letter : '?';
  }
  return masked == "?" ? std::string{word} : masked;
}

bool is_in(std::string_view spaced_words, std::string_view word) {
  return std::ranges::count(split(spaced_words, ' '), word) > 0;
}

bool is_missing(std::string_view cell) {
  constexpr std::string_view words = "null nan na n/a #n/a #nv <na> none nil \\n - -- – — .";
  return cell.empty() || is_in(words, lower_case(cell)) || lower_case(cell) == "#n/a n/a";
}

std::optional<double> parse_number(std::string_view cell, char decimal_mark) {
  if (cell.empty() || cell.size() > 100) return std::nullopt;
  const std::optional<double> plain = to_number<double>(cell);
  if (plain && decimal_mark == '.' && is_digit(cell.front())) return plain;
  const bool bracketed = take(cell, {"("});
  skip_currency(cell);
  const bool negative = take(cell, {"-", "−"});
  if (!negative) take(cell, {"+"});
  skip_currency(cell);
  std::string digits;
  if (!take_whole_part(cell, decimal_mark, digits)) return std::nullopt;
  if (take(cell, {decimal_mark == '.' ? "." : ","})) digits.append(".").append(take_while(cell, is_digit));
  if (!cell.starts_with("EUR") && take(cell, {"e", "E"})) {
    digits += cell.starts_with('-') ? "e-" : "e";
    take(cell, {"-", "+"});
    digits += take_while(cell, is_digit);
  }
  skip_currency(cell);
  if (cell != (bracketed ? ")" : "") || (bracketed && negative)) return std::nullopt;
  const std::optional<double> number = to_number<double>(digits);
  return number && *number != 0 && (negative || bracketed) ? -*number : number;
}

std::optional<Time> parse_date(std::string_view cell) {
  if (cell.size() > 100 || is_number(cell)) return std::nullopt;
  const std::string lower = lower_case(cell);
  std::string_view text = lower;
  std::optional<Time> time = take_date(text);
  if (!time || text.empty()) return time;
  take(text, {"t"});
  const std::optional<double> clock_s = take_clock(text);
  if (!clock_s) return std::nullopt;
  skip_spaces(text);  // A zone's name alone says too little, so only an offset counts.
  const bool universal = take(text, {"z", "utc", "gmt"});
  const int east = text.starts_with('-') ? -1 : 1;
  const std::optional<double> zone_s = take(text, {"+", "-"}) ? take_clock(text) : std::nullopt;
  for (double& seconds : time->seconds) seconds += *clock_s - east * zone_s.value_or(0);
  return Time{time->seconds, time->lacks_century, true, universal || zone_s};
}

std::optional<double> parse_clock(std::string_view cell) {
  if (const std::optional<double> number = parse_any_number(cell); number && *number >= 0) {
    if (*number < 1 && !cell.starts_with("00")) return *number * 86'400;  // 00.30 is half past.
    // A spreadsheet drops leading zeros, so 1500 may be 15:00 or 00:15:00. Either way it sorts as a number.
    if (*number <= 240'000) return *number / 240'000 * 86'399;
  }
  const auto time = cell.find(':') <= 2 ? parse_date("1970-01-01 " + std::string{cell}) : std::nullopt;
  return time && is_digit(cell.front()) ? std::optional{time->seconds[0]} : std::nullopt;
}

}  // namespace shakedown::indicators
