#include "suites/indicators/prices/table.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/text.hpp"

namespace shakedown::indicators {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t most_columns = 16'384;  // As in a spreadsheet.
constexpr std::string_view utf8_mark = "\xef\xbb\xbf";

bool continues_a_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

// No name, digit or currency sign lies beyond U+FFFF, so halves of such characters become U+FFFD.
void append_utf8(std::string& text, unsigned code) {
  if (code >= 0xd800 && code < 0xe000) code = 0xfffd;
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  if (code < 0x800) {
    text += static_cast<char>(0xc0 | code >> 6);
  } else {
    text += static_cast<char>(0xe0 | code >> 12);
    text += static_cast<char>(0x80 | (code >> 6 & 0x3f));
  }
  text += static_cast<char>(0x80 | (code & 0x3f));
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  if (bytes.size() % 2 != 0) throw UsageError{"this UTF-16 text ends inside a character", "export it again"};
  std::string text;
  text.reserve(bytes.size() / 2);
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    const unsigned first = static_cast<unsigned char>(bytes[at]);
    const unsigned second = static_cast<unsigned char>(bytes[at + 1]);
    append_utf8(text, big_endian ? first << 8 | second : second << 8 | first);
  }
  return text;
}

std::string from_windows_1252(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) {
    const unsigned code = static_cast<unsigned char>(byte);
    const bool unlike_latin_1 = code >= 0x80 && code < 0xa0;
    append_utf8(text, code == 0x80 ? U'€' : code == 0x92 ? U'’' : unlike_latin_1 ? 0xfffd : code);
  }
  return text;
}

bool is_utf8(std::string_view bytes) {
  std::size_t awaited = 0;
  for (const char byte : bytes) {
    if (continues_a_character(byte) != (awaited > 0)) return false;
    const auto code = static_cast<unsigned char>(byte);
    awaited = awaited > 0 ? awaited - 1 : code >= 0xf0 ? 3 : code >= 0xe0 ? 2 : code >= 0xc0 ? 1 : 0;
  }
  return awaited == 0;
}

void refuse_other_formats(std::string_view bytes) {
  constexpr std::array<std::array<std::string_view, 3>, 9> formats{{
      {"PK\x03\x04", "a workbook or a ZIP archive", "save the sheet as CSV, or unzip the file"},
      {"\xd0\xcf\x11\xe0", "an Excel workbook", "save the sheet as CSV"},
      {"\x1f\x8b", "compressed with gzip", "unpack it first"},
      {"PAR1", "a Parquet file", "convert it to CSV"},
      {"\xff\xfe\0\0"sv, "UTF-32 text", "save it as UTF-8"},
      {"{\"", "JSON", "convert it to CSV"},
      {"[{", "JSON", "convert it to CSV"},
      {"[[", "JSON", "convert it to CSV"},
      {"<!DOCTYPE", "a web page", "download the CSV file itself"},
  }};
  for (const auto& [start, format, fix] : formats) {
    if (bytes.starts_with(start)) throw UsageError{fmt::format("it is {}", format), std::string{fix}};
  }
}

// Python on Windows ends CSV lines with CR CR LF.
std::size_t line_end_size(std::string_view text) {
  if (text.starts_with("\r\r\n")) return 3;
  if (text.starts_with("\r\n")) return 2;
  return text.starts_with('\r') || text.starts_with('\n') ? 1 : 0;
}

std::size_t count_line_ends(std::string_view text) {
  std::size_t count = 0;
  while (!text.empty()) {
    const std::size_t size = line_end_size(text);
    count += size > 0 ? 1 : 0;
    text.remove_prefix(std::max<std::size_t>(size, 1));
  }
  return count;
}

}  // namespace

UsageError error_at(std::size_t line, const std::string& cause, const std::string& fix) {
  return UsageError{fmt::format("line {}: {}", line, cause), fix};
}

std::string shown(std::string_view cell) {
  std::size_t size = std::min<std::size_t>(cell.size(), 40);
  while (size > 0 && size < cell.size() && continues_a_character(cell[size])) --size;
  return fmt::format("'{}{}'", printable(cell.substr(0, size)), size < cell.size() ? "..." : "");
}

std::string to_utf8(std::string bytes) {
  refuse_other_formats(bytes);
  // Without a mark, UTF-16 shows by the zero half of each ASCII character.
  const auto zeros_at = [&](std::size_t at) {
    return bytes.size() >= 4 && bytes[at] == 0 && bytes[at + 2] == 0 && bytes[1 - at] != 0;
  };
  if (bytes.starts_with("\xff\xfe") || zeros_at(1)) {
    bytes = from_utf16(bytes, false);
  } else if (bytes.starts_with("\xfe\xff") || zeros_at(0)) {
    bytes = from_utf16(bytes, true);
  } else if (!is_utf8(bytes)) {
    bytes = from_windows_1252(std::string_view{bytes}.substr(bytes.starts_with(utf8_mark) ? 3 : 0));
  }
  if (const std::size_t zero = bytes.find('\0'); zero != std::string::npos) {
    throw error_at(1 + count_line_ends(std::string_view{bytes}.substr(0, zero)),
                   "there is a zero byte, so this is not text", "export the prices as CSV");
  }
  if (bytes.ends_with('\x1a')) bytes.pop_back();  // How DOS ends a file.
  return bytes;
}

std::size_t Row::filled_width() const {
  std::size_t width = cells.size();
  while (width > 0 && cells[width - 1].empty()) --width;
  return width;
}

bool RowReader::at_cell_end(std::size_t at) const {
  return at == rest_.size() || rest_[at] == delimiter_ || rest_[at] == '\n' || rest_[at] == '\r';
}

std::size_t RowReader::skip_spaces(std::size_t at) const {
  while (at < rest_.size() && rest_[at] == ' ') ++at;
  return at;
}

// A quote that does not enclose the whole cell is an ordinary character.
bool RowReader::take_quoted_cell(Row& row) {
  std::size_t open = skip_spaces(0);
  if (rest_.substr(open).starts_with("=\"")) ++open;  // Keeps a spreadsheet from reformatting the cell.
  if (!rest_.substr(open).starts_with('"')) return false;
  std::size_t close = rest_.find('"', open + 1);
  while (close != std::string_view::npos && rest_.substr(close).starts_with("\"\""))
    close = rest_.find('"', close + 2);
  if (close == std::string_view::npos || !at_cell_end(skip_spaces(close + 1))) return false;

  const std::string_view cell = rest_.substr(open + 1, close - open - 1);
  if (const std::size_t lines = count_line_ends(cell); lines > 0) {
    line_ += lines;
    const auto delimiters = static_cast<std::size_t>(std::ranges::count(cell, delimiter_));
    row.swallowed_delimiters = std::max(row.swallowed_delimiters, delimiters);
  }
  row.cells.push_back(trim(cell));
  rest_.remove_prefix(skip_spaces(close + 1));
  return true;
}

void RowReader::take_plain_cell(Row& row) {
  std::size_t end = 0;
  while (!at_cell_end(end)) ++end;
  row.cells.push_back(trim(rest_.substr(0, end)));
  rest_.remove_prefix(end);
}

std::size_t RowReader::count_lines_with_digits() const {
  std::size_t count = 0;
  bool counted = false;
  for (const char letter : rest_) {
    if (letter == '\n' || letter == '\r') {
      counted = false;
    } else if (!counted && letter >= '0' && letter <= '9') {
      counted = true;
      ++count;
    }
  }
  return count;
}

bool RowReader::next(Row& row) {
  // Files that were joined have a mark in the middle too.
  while (rest_.starts_with(utf8_mark)) rest_.remove_prefix(utf8_mark.size());
  if (rest_.empty()) return false;
  row.line = line_;
  row.cells.clear();
  row.swallowed_delimiters = 0;
  while (true) {
    if (!take_quoted_cell(row)) take_plain_cell(row);
    if (!rest_.starts_with(delimiter_)) break;
    rest_.remove_prefix(1);
    if (row.cells.size() == most_columns)
      throw error_at(row.line, fmt::format("there are over {} columns", most_columns),
                     "put each bar on its own line");
  }
  rest_.remove_prefix(line_end_size(rest_));
  ++line_;
  return true;
}

}  // namespace shakedown::indicators
