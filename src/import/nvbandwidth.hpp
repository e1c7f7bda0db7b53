#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "import/transcript.hpp"

// What nvbandwidth's text and JSON are both read into.
namespace shakedown::logs::nvbandwidth {

struct MatrixRow {
  std::size_t line = 0;
  std::string label;
  std::vector<std::string> cells;
};

struct Matrix {
  std::string description;
  std::size_t columns = 0;
  std::vector<MatrixRow> rows;
  bool lacks_first_rows = false;  // The log starts in the middle of it.
};

struct Testcase {
  std::string name;
  std::size_t line = 0;
  std::vector<Matrix> matrices;
  std::optional<Result> outcome;             // If it was waived, failed or cut short.
  std::optional<SetupAdvice> setup_problem;  // That kept it from running.
  std::set<std::string> failed_hosts;        // Those that a multinode build's errors name.
};

struct Invocation {
  std::string host;
  std::map<std::string, std::string> versions;
  // By a matrix's column. Only a multinode build's have hosts of their own.
  std::map<std::size_t, LoggedGpu> gpus;
  std::vector<Testcase> testcases;
};

// "Tesla T4 (00000000:3b:00)", or in old versions only the model.
LoggedGpu parse_gpu(std::string_view index, std::string_view text);
// The fault that one of nvbandwidth's messages tells of, if any.
std::optional<Kind> fault_of(std::string_view text);
// Takes each of the messages that end a testcase. The first decides its outcome.
void add_error(Testcase& testcase, std::string_view text, std::size_t line, const Transcript& transcript);
// 3 for "3", and for the bisection test's "3->7".
std::optional<std::size_t> number_of_row(std::string_view label);
Result waived();
// Whether a testcase's matrix has a row and a column for each GPU.
bool is_between_gpus(std::string_view testcase);

// Adds a result for each cell, and for each testcase that has an outcome.
void add_invocation(const Invocation& invocation, const Transcript& transcript, Log& log);

}  // namespace shakedown::logs::nvbandwidth
