#include <algorithm>
#include <cmath>
#include <span>

#include "core/text.hpp"
#include "import/importers.hpp"
#include "import/nvbandwidth.hpp"

namespace shakedown::logs {
namespace {

using namespace nvbandwidth;

bool is_testcase_name(std::string_view name) {
  return (name.ends_with("_ce") || name.ends_with("_sm") || name == "device_local_copy") &&
         !contains(name, " ");
}

// "Running host_to_device_memcpy_ce."
std::optional<std::string_view> testcase_begun_by(std::string_view text) {
  if (!text.starts_with("Running ") || !text.ends_with('.')) return std::nullopt;
  const std::string_view name = text.substr(8, text.size() - 9);
  return is_testcase_name(name) ? std::optional{name} : std::nullopt;
}

// The line under a matrix: "SUM host_to_device_memcpy_ce 104.00", or "&&&& PERF ..." with --perfFormatter.
struct Sum {
  std::string_view name;  // The testcase's, with a suffix such as _read1 where it has several matrices.
  std::optional<double> value;
};

std::optional<Sum> sum_on(std::string_view text) {
  if (!text.starts_with("SUM ") && !text.starts_with("&&&& PERF ")) return std::nullopt;
  const Words words = words_of(*after(text, text.starts_with("SUM") ? "SUM" : "PERF"));
  if (words.size() < 2) return std::nullopt;
  const std::string_view name = words[0];
  if (!is_testcase_name(name) && !is_testcase_name(name.substr(0, name.rfind('_')))) return std::nullopt;
  return Sum{name, to_figure(words[1])};
}

// A tail can start with the last word of the driver's version.
bool may_be_host_name(std::string_view text) {
  return !contains(text, " ") && text.find_first_not_of("0123456789.") != nowhere;
}

// Only nvbandwidth's assertions have this form, so they are known without its header.
bool is_assertion(std::string_view text) {
  return contains(text, " in expression ") && contains(text, "() : ");
}

// The log's first line may have lost its start, and its figures would then fall in the wrong columns.
bool first_row_is_whole(const std::vector<MatrixRow>& rows, const Sum& sum) {
  const MatrixRow& first = rows.front();
  if (rows.size() > 1) {
    return first.cells.size() == rows[1].cells.size() &&
           number_of_row(rows[1].label) == *number_of_row(first.label) + 1;
  }
  // Alone, it is either the last row of a square matrix or the only row.
  if (is_between_gpus(sum.name)) return *number_of_row(first.label) + 1 == first.cells.size();
  constexpr double rounding = 0.01;
  double total = 0;
  for (const std::string& cell : first.cells) total += to_figure(cell).value_or(0);
  return sum.value && std::abs(total - *sum.value) <= rounding * static_cast<double>(first.cells.size());
}

// A matrix whose "Running" line is cut off is named by its sum, and read upwards from there.
std::optional<Testcase> testcase_above(std::span<const Line> lines, const Sum& sum,
                                       const Transcript& transcript) {
  const auto is_index = [](std::string_view word) { return to_index(word).has_value(); };
  Matrix matrix;
  for (auto line = lines.rbegin(); line != lines.rend(); ++line) {
    const Words words = words_of(line->text);
    if (!number_of_row(words.front())) break;
    if (std::ranges::all_of(words, is_index)) {
      matrix.columns = words.size();
      break;
    }
    matrix.rows.push_back({line->number, std::string{words[0]}, {words.begin() + 1, words.end()}});
  }
  std::ranges::reverse(matrix.rows);
  if (!matrix.rows.empty() && matrix.rows.size() == lines.size() && !first_row_is_whole(matrix.rows, sum)) {
    matrix.rows.erase(matrix.rows.begin());
  }
  if (matrix.rows.empty()) return std::nullopt;
  matrix.lacks_first_rows = number_of_row(matrix.rows.front().label) > 0U;
  for (const MatrixRow& row : matrix.rows) matrix.columns = std::max(matrix.columns, row.cells.size());
  Testcase testcase{.name = to_name(sum.name), .line = matrix.rows.front().line};
  if (std::erase_if(matrix.rows, [&](const MatrixRow& row) { return row.cells.size() != matrix.columns; }) >
      0) {
    testcase.outcome = transcript.not_run(testcase.line, "the log is damaged: the matrix is not whole");
  }
  testcase.matrices.push_back(std::move(matrix));
  return testcase;
}

bool is_description(std::string_view text) {
  return text.starts_with("Bisect benchmarking") ||
         (contains(text, "GPU") && (text.ends_with("bandwidth (GB/s)") || text.ends_with("(ns)")));
}

// From 0.6 on, a closing note shows that nvbandwidth reached its end.
bool ends_with_note(std::string_view version) {
  const Words numbers = split(version.substr(version.starts_with('v') ? 1 : 0), '.');
  return numbers.size() >= 2 && std::pair{to_count(numbers[0]), to_count(numbers[1])} >=
                                    std::pair{std::optional{0UL}, std::optional{6UL}};
}

class TextReader {
 public:
  explicit TextReader(const Transcript& transcript) : transcript_{transcript} {}

  std::vector<Invocation> read() && {
    for (const Line& line : transcript_.lines) {
      read_line(line);
      previous_ = &line;
    }
    end_invocation();
    // Other programs list devices too.
    std::erase_if(invocations_, [](const Invocation& invocation) { return invocation.testcases.empty(); });
    return std::move(invocations_);
  }

 private:
  Invocation& current() { return invocations_.empty() ? invocations_.emplace_back() : invocations_.back(); }

  // Other programs print words such as "Waived" too.
  bool has_begun() { return banner_line_ || !current().testcases.empty(); }

  // Counted as they are read, so that a file with too many is refused before it is held.
  void count_results(std::size_t more) {
    require_within(transcript_.file, results_ += more, most_results, "results");
  }

  void add_testcase(Testcase testcase) {
    count_results(1);
    current().testcases.push_back(std::move(testcase));
    failed_ = false;
  }

  void read_line(const Line& line) {
    const std::string_view text = line.text;
    if (text.starts_with("nvbandwidth Version:")) {
      end_invocation();
      invocations_.emplace_back().versions["nvbandwidth"] = to_name(*after(text, ":"));
      banner_line_ = line.number;
      failed_ = false;
    } else if (const auto name = testcase_begun_by(text)) {
      end_testcase();
      add_testcase({.name = to_name(*name), .line = line.number});
      running_ = true;
    } else if (const auto sum = sum_on(text); sum && !running_ && !failed_) {
      read_cut_off_testcase(line, *sum);
    } else if (is_assertion(text) || (fault_of(text) && (running_ || banner_line_))) {
      read_error(line);
    } else if ((text.starts_with("Waived:") || text.starts_with("Waiving ")) && has_begun()) {
      end_testcase();
      const std::string_view named = text.starts_with("Waiving") ? text.substr(8, text.size() - 9) : "waived";
      add_testcase({.name = to_name(named), .outcome = waived()});
    } else if (text.starts_with("NOTE: The reported results") && !current().testcases.empty()) {
      banner_line_.reset();
      end_testcase();
    } else if (running_) {
      read_matrix_line(line);
    } else if (current().testcases.empty()) {
      read_banner_line(text);
    }
  }

  void read_cut_off_testcase(const Line& line, const Sum& sum) {
    auto testcase = testcase_above({transcript_.lines.data(), &line}, sum, transcript_);
    if (!testcase) return;
    const Matrix& matrix = testcase->matrices.front();
    count_results(matrix.rows.size() * matrix.columns);
    add_testcase(std::move(*testcase));
  }

  void read_error(const Line& line) {
    if (!running_ && !failed_) add_testcase({.name = "start"});
    add_error(current().testcases.back(), line.text, line.number, transcript_);
    failed_ = true;
    running_ = false;
    banner_line_.reset();
  }

  void read_banner_line(std::string_view text) {
    Invocation& invocation = current();
    if (text.starts_with("Driver Version:")) invocation.versions["driver"] = to_name(*after(text, ":"));
    // "Device 0: MODEL (PCI)", or in a multinode build "Process 0 (HOST): device 0: MODEL (PCI)".
    const bool multinode = text.starts_with("Process ");
    const auto device = multinode                     ? after(text, "): device ")
                        : text.starts_with("Device ") ? after(text, " ")
                                                      : std::nullopt;
    if (!device || !contains(*device, ":")) return;
    LoggedGpu gpu = parse_gpu(device->substr(0, device->find(':')), *after(*device, ":"));
    if (!gpu.index) return;
    const auto column = multinode ? to_index(words_of(text)[1]) : gpu.index;
    if (!column) return;
    if (multinode) {
      const std::string_view host = after(text, "(").value_or("");
      gpu.host = to_name(host.substr(0, host.find(')')));
      if (invocation.host.empty()) invocation.host = gpu.host;
    } else if (column == 0 && previous_ != nullptr && may_be_host_name(previous_->text)) {
      invocation.host = to_name(previous_->text);
    }
    invocation.gpus[static_cast<std::size_t>(*column)] = std::move(gpu);
  }

  void read_matrix_line(const Line& line) {
    std::vector<Matrix>& matrices = current().testcases.back().matrices;
    const Words words = words_of(line.text);
    if (is_description(line.text)) {
      matrices.push_back({.description = line.text});
      in_matrix_ = true;
    } else if (words[0] == "SUM" || contains(line.text, "&&&& PERF")) {
      in_matrix_ = false;
    } else if (!in_matrix_ || !number_of_row(words[0])) {
      return;
    } else if (matrices.back().columns == 0) {
      matrices.back().columns = words.size();
    } else {
      // Every figure has two decimals, so the log's last one shows whether it was cut.
      const std::string_view last = words.back();
      const bool cut =
          &line == &transcript_.lines.back() && last != "N/A" && after(last, ".").value_or("").size() < 2;
      if (words.size() != matrices.back().columns + 1 || cut) {
        damaged_line_ = line.number;
      } else {
        count_results(matrices.back().columns);
        matrices.back().rows.push_back(
            {line.number, std::string{words[0]}, {words.begin() + 1, words.end()}});
      }
    }
  }

  // An excerpt may lack its SUM line, so the matrix's own shape says whether it is whole.
  static bool is_whole(const Testcase& testcase) {
    if (testcase.matrices.empty()) return false;
    const Matrix& last = testcase.matrices.back();
    const bool has_halves = contains(testcase.matrices.front().description, "1 bandwidth");
    return last.rows.size() >= std::max<std::size_t>(is_between_gpus(testcase.name) ? last.columns : 1, 1) &&
           (!has_halves || contains(last.description, "Total"));
  }

  void end_testcase() {
    if (running_) {
      Testcase& testcase = current().testcases.back();
      if (damaged_line_ || !is_whole(testcase)) {
        testcase.outcome = transcript_.not_run(damaged_line_.value_or(testcase.line),
                                               "the log is truncated or damaged: the matrix is not whole");
      }
    }
    running_ = in_matrix_ = false;
    damaged_line_.reset();
  }

  void end_invocation() {
    end_testcase();
    if (banner_line_) {
      const std::vector<Testcase>& testcases = current().testcases;
      const bool said_so = !testcases.empty() && testcases.back().outcome &&
                           testcases.back().outcome->status == Status::not_run;
      if (testcases.empty() || (ends_with_note(current().versions["nvbandwidth"]) && !said_so)) {
        add_testcase(
            {.name = "end",
             .outcome = transcript_.not_run(previous_->number, "the log is truncated: the run did not end")});
      }
    }
    banner_line_.reset();
  }

  const Transcript& transcript_;
  std::vector<Invocation> invocations_;
  const Line* previous_ = nullptr;
  std::optional<std::size_t> banner_line_;
  std::optional<std::size_t> damaged_line_;
  std::size_t results_ = 0;
  bool running_ = false;
  bool failed_ = false;  // The last testcase did, and other ranks may yet say so.
  bool in_matrix_ = false;
};

}  // namespace

bool is_nvbandwidth_text(std::string_view line) {
  return line.starts_with("nvbandwidth Version:") || testcase_begun_by(line) || sum_on(line);
}

void read_nvbandwidth_text(const Transcript& transcript, Log& log) {
  for (const Invocation& invocation : TextReader{transcript}.read())
    add_invocation(invocation, transcript, log);
}

}  // namespace shakedown::logs
