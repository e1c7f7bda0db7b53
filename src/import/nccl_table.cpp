#include "import/nccl_table.hpp"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "core/text.hpp"
#include "model/collectives.hpp"

namespace shakedown::logs {
namespace {

struct Program {
  std::string_view name;
  Collective bus_factor_of;
  bool reduces;
  bool rooted;
  bool checks_in_place;
  bool leaves_reduction_blank = false;
};

// A name stands before those that it contains. sendrecv prints "sum" although it reduces nothing.
constexpr Program programs[] = {{"all_reduce", Collective::all_reduce, true, false, true},
                                {"reduce_scatter", Collective::reduce_scatter, true, false, true},
                                {"all_gather", Collective::all_gather, false, false, true},
                                {"alltoall", Collective::alltoall, false, false, false},
                                {"sendrecv", Collective::sendrecv, true, false, false},
                                {"broadcast", Collective::broadcast, false, true, true},
                                {"reduce", Collective::reduce, true, true, true},
                                {"gather", Collective::all_gather, false, true, true},
                                {"scatter", Collective::all_gather, false, true, true},
                                {"hypercube", Collective::sendrecv, false, false, true, true}};

bool is_name_letter(char letter) { return std::isalnum(static_cast<unsigned char>(letter)) != 0; }

std::string letters_of(std::string_view text) {
  std::string letters = lower_case(text);
  std::erase_if(letters, [](char letter) { return !is_name_letter(letter); });
  return letters;
}

bool fits(const Program& program, const NcclRow& row, std::size_t ranks) {
  constexpr double printed_precision = 0.02;
  if (program.rooted != row.rooted || program.reduces == row.reduction.empty()) return false;
  if (program.leaves_reduction_blank && !row.reduction_is_blank) return false;
  const NcclFigures& figures = row.placements.front();
  if (figures.wrong && program.checks_in_place != row.placements.back().checked) return false;
  if (ranks < 2) return true;
  const double factor = bus_factor(program.bus_factor_of, static_cast<int>(ranks));
  return std::abs(figures.algbw * factor - figures.busbw) <= printed_precision + 0.002 * figures.busbw;
}

bool is_type(std::string_view word) {
  constexpr std::string_view stems[] = {"float", "double", "half", "bfloat", "int", "uint", "f8", "fp8"};
  return std::ranges::any_of(stems, [&](std::string_view stem) { return word.starts_with(stem); });
}

bool is_cell(std::string_view word) { return word == "N/A" || word == "-1" || to_figure(word); }

// For rows that were cut out of their log.
std::vector<std::string> guess_columns(const std::vector<std::string>& row) {
  std::vector<std::string> columns{"size", "count", "type"};
  if (row.size() > 3 && !is_cell(row[3])) columns.emplace_back("redop");
  if (row.size() == columns.size() + 9) columns.emplace_back("root");
  const bool counts_wrong = row.back() != "N/A" ? to_count(row.back()).has_value()
                                                : row.size() > 5 && to_count(row[row.size() - 5]).has_value();
  for (int placement = 0; placement < 2; ++placement) {
    columns.insert(columns.end(), {"time", "algbw", "busbw", counts_wrong ? "#wrong" : "error"});
  }
  return columns;
}

}  // namespace

bool NcclTable::is_header(const Words& words) {
  return words.size() > 6 && words[0] == "#" && words[1] == "size" && words[2] == "count" &&
         words[3] == "type" && std::ranges::count(words, "busbw") > 0;
}

bool NcclTable::starts_row(const Words& words) {
  return words.size() >= 3 && to_count(words[0]) && to_count(words[1]) && is_type(words[2]);
}

void NcclTable::read_header(const Words& words) {
  columns_.assign(words.begin() + 1, words.end());
  // A timestamp is two words under one heading, and of no use here.
  if (columns_.back() == "timestamp") columns_.pop_back();
}

void NcclTable::read(std::size_t line, const Words& words) {
  if (starts_row(words)) {
    damaged_line_ = damaged_line();
    pieces_.clear();
    pieces_line_ = line;
  } else if (pieces_.empty() || words.empty() || !is_cell(words.front())) {
    const bool shaped_like_row =
        has_header() &&
        (words.size() == columns_.size() || (words.size() + 1 == columns_.size() && is_type(words[2]))) &&
        to_figure(words.end()[-2]);
    if (shaped_like_row && !damaged_line_) damaged_line_ = line;
    return;
  }
  pieces_.insert(pieces_.end(), words.begin(), words.end());
  constexpr std::size_t redop = 3;
  if (has_header() && columns_[redop] == "redop" && pieces_.size() > redop && is_cell(pieces_[redop])) {
    pieces_.insert(pieces_.begin() + redop, "");
  }
  const std::vector<std::string> guessed = has_header() ? std::vector<std::string>{} : guess_columns(pieces_);
  const std::vector<std::string>& columns = has_header() ? columns_ : guessed;
  if (pieces_.size() >= columns.size()) finish_row(columns);
}

std::optional<std::size_t> NcclTable::damaged_line() const {
  return damaged_line_ || pieces_.empty() ? damaged_line_ : std::optional{pieces_line_};
}

void NcclTable::finish_row(const std::vector<std::string>& columns) {
  NcclRow row{.line = pieces_line_, .size = *to_count(pieces_[0]), .type = to_name(pieces_[2])};
  bool readable = true;
  for (std::size_t index = 3; index < columns.size() && readable; ++index) {
    const std::string& column = columns[index];
    const std::string& word = pieces_[index];
    const auto figure = to_figure(word);
    if (column == "redop") {
      row.reduction_is_blank = word.empty();
      if (word != "none") row.reduction = to_name(word);
    } else if (column == "root") {
      row.rooted = word != "-1";
    } else if (column == "time" || column == "cputime") {
      readable = figure.has_value();
      row.placements.push_back({.time_us = figure.value_or(0)});
    } else if (row.placements.empty()) {
      continue;
    } else if (column == "algbw" || column == "busbw") {
      readable = figure.has_value();
      (column == "algbw" ? row.placements.back().algbw : row.placements.back().busbw) = figure.value_or(0);
    } else if (column == "#wrong" || column == "error") {
      row.placements.back().checked = figure.has_value();
      if (column == "#wrong") row.placements.back().wrong = figure;
    }
  }
  if (readable && !row.placements.empty()) {
    rows_.push_back(std::move(row));
  } else {
    damaged_line_ = damaged_line();
  }
  pieces_.clear();
}

std::string collective_of_program(std::string_view text) {
  const auto end = text.rfind("_perf");
  if (end == nowhere) return {};
  auto start = end;
  while (start > 0 && (is_name_letter(text[start - 1]) || text[start - 1] == '_')) --start;
  return to_name(text.substr(start, end - start));
}

std::string infer_collective(const std::vector<NcclRow>& rows, std::size_t ranks, std::string_view file) {
  const auto fastest =
      std::ranges::max_element(rows, {}, [](const NcclRow& row) { return row.placements.front().algbw; });
  const std::string hint = letters_of(file.substr(file.rfind('/') + 1));
  std::vector<std::string> possible;
  for (const Program& program : programs) {
    if (!rows.empty() && !fits(program, *fastest, ranks)) continue;
    if (contains(hint, letters_of(program.name))) return std::string{program.name};
    possible.emplace_back(program.name);
  }
  return rows.empty() || possible.empty() ? "collective" : join(possible, "_or_");
}

}  // namespace shakedown::logs
