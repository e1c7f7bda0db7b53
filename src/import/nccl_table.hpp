#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "import/words.hpp"

namespace shakedown::logs {

struct NcclFigures {
  double time_us = 0;
  double algbw = 0;
  double busbw = 0;
  // Nothing for N/A, and for the old layout's `error`, which is a rounding error.
  std::optional<double> wrong;
  bool checked = false;
};

struct NcclRow {
  std::size_t line = 0;
  Bytes size = 0;
  std::string type;
  std::string reduction;            // Empty for none.
  bool reduction_is_blank = false;  // As only hypercube_perf and old builds print it; the rest say "none".
  bool rooted = false;
  // Out of place, then in place. Some builds print only one.
  std::vector<NcclFigures> placements;
};

// The table of one nccl-tests run. A row is printed in pieces, and debug lines may fall between them.
class NcclTable {
 public:
  static bool is_header(const Words& words);
  static bool starts_row(const Words& words);

  void read_header(const Words& words);
  // Takes a row or a piece of one, and ignores any other line.
  void read(std::size_t line, const Words& words);

  bool has_header() const { return !columns_.empty(); }
  const std::vector<NcclRow>& rows() const { return rows_; }
  // The first row that began and could not be read.
  std::optional<std::size_t> damaged_line() const;

 private:
  void finish_row(const std::vector<std::string>& columns);

  std::vector<std::string> columns_;
  std::vector<std::string> pieces_;
  std::size_t pieces_line_ = 0;
  std::optional<std::size_t> damaged_line_;
  std::vector<NcclRow> rows_;
};

// "all_reduce" for a text that holds all_reduce_perf; empty if it names no such program.
std::string collective_of_program(std::string_view text);
// For logs that do not name their program: tells it from the columns and the ratio of bus to algorithm
// bandwidth. The file's name breaks a tie, or else the answer is one like "all_gather_or_alltoall".
std::string infer_collective(const std::vector<NcclRow>& rows, std::size_t ranks, std::string_view file);

}  // namespace shakedown::logs
