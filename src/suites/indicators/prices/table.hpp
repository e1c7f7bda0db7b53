#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "core/error.hpp"

// A price file as rows of cells.
namespace shakedown::indicators {

// Its message is "line N: cause".
UsageError error_at(std::size_t line, const std::string& cause, const std::string& fix);
// A cell in quotes, short and safe to print.
std::string shown(std::string_view cell);

// From UTF-8 or UTF-16, with or without a byte-order mark, or else Windows-1252. Throws UsageError for what
// is not a text table.
std::string to_utf8(std::string bytes);

struct Row {
  std::size_t line = 0;
  std::vector<std::string_view> cells;  // Without their quotes and outer spaces.
  // The most delimiters inside one cell that spans lines. Many mean that a stray quote has swallowed rows.
  std::size_t swallowed_delimiters = 0;

  std::string_view operator[](std::size_t column) const {
    return column < cells.size() ? cells[column] : std::string_view{};
  }
  // Up to the last cell that is not empty.
  std::size_t filled_width() const;
};

// Copy it to read the same rows again.
class RowReader {
 public:
  RowReader(std::string_view text, char delimiter) : rest_{text}, delimiter_{delimiter} {}

  // False at the end of the text.
  bool next(Row& row);
  // The lines still to come that hold a digit. It is far quicker than reading them.
  std::size_t count_lines_with_digits() const;
  char delimiter() const { return delimiter_; }

 private:
  bool take_quoted_cell(Row& row);
  void take_plain_cell(Row& row);
  bool at_cell_end(std::size_t at) const;
  std::size_t skip_spaces(std::size_t at) const;

  std::string_view rest_;
  char delimiter_;
  std::size_t line_ = 1;
};

}  // namespace shakedown::indicators
