#include "import/nvbandwidth.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <utility>

#include "core/text.hpp"
#include "import/cuda_messages.hpp"
#include "import/importers.hpp"

namespace shakedown::logs::nvbandwidth {
namespace {

const SetupAdvice unplaced_ranks{
    "the log does not say which host each rank is on, so such GPUs are numbered by rank on a stand-in host",
    "import nvbandwidth's text output, with its list of processes"};
const SetupAdvice starts_midway{"the log starts in the middle of a matrix, whose first rows are missing",
                                "import the whole log"};

// Old versions print 0.00 where newer ones print N/A, as the diagonal shows.
bool has_zeros_for_blanks(const Matrix& matrix) {
  if (matrix.rows.empty()) return false;
  const MatrixRow& row = matrix.rows.front();
  const std::size_t diagonal = number_of_row(row.label).value_or(0);
  return diagonal < row.cells.size() && row.cells[diagonal] != "N/A";
}

class Converter {
 public:
  Converter(const Invocation& invocation, const Transcript& transcript, Log& log)
      : invocation_{invocation},
        transcript_{transcript},
        log_{log},
        host_{invocation.host.empty() ? transcript.host : invocation.host} {}

  void convert() {
    for (const auto& [column, gpu] : invocation_.gpus) {
      note_gpu(gpu_at(column));
      listed_hosts_.insert(gpu_at(column).host);
    }
    for (const Testcase& testcase : invocation_.testcases) {
      for (const Matrix& matrix : testcase.matrices) add_matrix(testcase, matrix);
      if (testcase.outcome) add_outcome(testcase);
    }
    log_.versions_by_host[host_].insert(invocation_.versions.begin(), invocation_.versions.end());
  }

 private:
  LoggedGpu gpu_at(std::size_t column, bool spans_hosts = false) const {
    const auto listed = invocation_.gpus.find(column);
    LoggedGpu gpu = listed != invocation_.gpus.end() ? listed->second : LoggedGpu{};
    // A rank that the list leaves out may be on any host, and must not count against one that it names.
    if (listed == invocation_.gpus.end() && spans_hosts && !invocation_.gpus.empty())
      gpu.host = host_ + "-partners";
    if (gpu.host.empty()) gpu.host = host_;
    if (!gpu.index) gpu.index = static_cast<int>(column);
    return gpu;
  }

  // An error ends the job on every host. It is held against those that report it, unless all do, or it is
  // wrong data, which may come from any sender.
  void add_outcome(const Testcase& testcase) {
    std::set<std::string> hosts = testcase.failed_hosts;
    hosts.insert(listed_hosts_.begin(), listed_hosts_.end());
    if (hosts.empty()) hosts.insert(host_);
    const auto add = [&](const std::set<std::string>& on, const Result& result) {
      transcript_.add(log_, {.test = {.suite = "nvbandwidth", .name = testcase.name, .unit = "GB/s"},
                             .hosts = {on.begin(), on.end()},
                             .result = result});
    };
    const Result& outcome = *testcase.outcome;
    if (outcome.fault != Kind::crash || testcase.failed_hosts.empty() || testcase.failed_hosts == hosts) {
      add(hosts, outcome);
      if (testcase.setup_problem) note(*testcase.setup_problem, outcome.reason);
      return;
    }
    for (const std::string& host : testcase.failed_hosts) {
      add({host}, outcome);
      hosts.erase(host);
    }
    add(hosts, transcript_.not_run(testcase.line,
                                   "an error on " + *testcase.failed_hosts.begin() + " ended the job"));
  }

  void note(const SetupAdvice& advice, std::string example) {
    log_.setup_problems.push_back({advice, std::move(example), log_.entries.size() - 1});
  }

  void note_gpu(const LoggedGpu& gpu) {
    if (noted_.emplace(gpu.host, *gpu.index).second) log_.gpus.push_back(gpu);
    require_within(transcript_.file, log_.gpus.size(), most_gpus, "GPUs");
  }

  // What all the cells of a matrix share.
  static Test describe(const Testcase& testcase, const Matrix& matrix) {
    std::string name = testcase.name;
    for (const std::string_view half : {"Read1", "Read2", "Write1", "Write2", "Total"}) {
      if (contains(matrix.description, half)) name += "_" + lower_case(half);
    }
    const bool latency = contains(matrix.description, "(ns)") || contains(name, "latency");
    const Resource resource = contains(name, "host")    ? Resource::pcie
                              : contains(name, "local") ? Resource::hbm
                                                        : Resource::peer_link;
    // Any other figure depends on what joins two GPUs, or on which of them share a switch.
    const bool link_is_known = resource == Resource::hbm || name.starts_with("host_to_device_memcpy") ||
                               name.starts_with("device_to_host_memcpy");
    return {.suite = "nvbandwidth",
            .name = name,
            .unit = latency ? "ns" : "GB/s",
            .lower_is_better = latency,
            .metric = "nvbandwidth/" + name,
            .resource = latency ? Resource::none : resource,
            .tolerance = link_is_known ? Tolerance::link : Tolerance::advisory,
            .cell = {.table = name}};
  }

  void add_matrix(const Testcase& testcase, const Matrix& matrix) {
    const Test shared = describe(testcase, matrix);
    const bool between_gpus = is_between_gpus(shared.name);
    const bool spans_hosts = shared.name.starts_with("multinode");
    const bool zero_is_blank = between_gpus && has_zeros_for_blanks(matrix);
    const std::size_t first = log_.entries.size();
    for (const MatrixRow& row : matrix.rows) {
      const std::size_t from = number_of_row(row.label).value_or(0);
      const auto partner = to_index(after(row.label, "->").value_or(""));
      for (std::size_t column = 0; column < row.cells.size(); ++column) {
        const std::size_t to = partner ? static_cast<std::size_t>(*partner) : column;
        if (between_gpus && from == to) continue;
        Entry entry = between_gpus || partner
                          ? pair_entry(shared, gpu_at(from, spans_hosts), gpu_at(to, spans_hosts))
                          : gpu_entry(shared, from, gpu_at(to, spans_hosts));
        entry.result = result_of(row.cells[column], row.line, zero_is_blank);
        transcript_.add(log_, std::move(entry));
        if (spans_hosts && !invocation_.gpus.contains(to) && !std::exchange(warned_of_ranks_, true)) {
          note(unplaced_ranks, transcript_.place(row.line));
        }
      }
    }
    std::vector<Entry*> pairs;
    for (std::size_t index = first; index < log_.entries.size(); ++index) {
      if (log_.entries[index].test.gpus.size() == 2) pairs.push_back(&log_.entries[index]);
    }
    separate_link_tiers(pairs);
    if (matrix.lacks_first_rows && log_.entries.size() > first) {
      note(starts_midway, transcript_.place(matrix.rows.front().line));
    } else {
      warn_of_isolated_gpus(pairs);
    }
  }

  // N/A is no fault in itself, but a GPU that reaches no other, where most do, has lost its links.
  void warn_of_isolated_gpus(const std::vector<Entry*>& pairs) {
    std::map<std::pair<std::string, int>, const Entry*> isolated;
    std::set<std::pair<std::string, int>> connected;
    for (const Entry* pair : pairs) {
      for (const int gpu : pair->test.gpus) {
        isolated.emplace(std::pair{pair->hosts.front(), gpu}, pair);
        if (pair->result.status != Status::not_applicable) connected.emplace(pair->hosts.front(), gpu);
      }
    }
    for (const auto& gpu : connected) isolated.erase(gpu);
    if (isolated.size() >= connected.size()) return;
    for (const auto& [gpu, pair] : isolated) {
      if (!warned_.insert(gpu).second) continue;
      log_.remarks.push_back({.kind = Kind::link_state,
                              .part = gpu_part(gpu.second),
                              .message = "it has peer access to no other GPU, though most of the host's have",
                              .fix = "check its links with nvidia-smi nvlink --status",
                              .entry = static_cast<std::size_t>(pair - log_.entries.data())});
    }
  }

  Entry gpu_entry(Test test, std::size_t row, const LoggedGpu& gpu) {
    note_gpu(gpu);
    const std::string part = gpu_part(*gpu.index);
    const bool from_cpu = contains(test.name, "host");
    test.cell = {from_cpu ? "Host and GPU" : "By GPU",
                 test.name + (row > 0 ? fmt::format(", row {}", row) : ""), part};
    test.name += fmt::format("{}_{}", from_cpu || row > 0 ? fmt::format("_cpu{}", row) : "", part);
    test.gpus = {*gpu.index};
    test.parts = {part};
    return {.test = std::move(test), .hosts = {gpu.host}};
  }

  Entry pair_entry(Test test, const LoggedGpu& row, const LoggedGpu& column) {
    note_gpu(row);
    note_gpu(column);
    const std::string from = gpu_part(*row.index);
    const std::string to = gpu_part(*column.index);
    if (row.host != column.host) {
      test.name += fmt::format("_{}_{}_{}", from, to, row.host < column.host ? "out" : "back");
      test.cell = {};
      return {.test = std::move(test), .hosts = {row.host, column.host}};
    }
    test.name += fmt::format("_{}_{}", from, to);
    test.cell.row = from;
    test.cell.column = to;
    test.gpus = {*row.index, *column.index};
    test.parts = {from, to};
    return {.test = std::move(test), .hosts = {row.host}};
  }

  Result result_of(const std::string& cell, std::size_t line, bool zero_is_blank) const {
    const auto value = to_figure(cell);
    if (cell == "N/A" || (zero_is_blank && value == 0.0)) {
      Result result = transcript_.not_applicable(line, "");
      result.reason = "nvbandwidth has no figure here: the two cannot reach each other";
      return result;
    }
    return value ? transcript_.measured(line, *value)
                 : transcript_.not_run(line, fmt::format("'{}' is not a figure", cell));
  }

  const Invocation& invocation_;
  const Transcript& transcript_;
  Log& log_;
  std::string host_;
  std::set<std::pair<std::string, int>> noted_;
  std::set<std::pair<std::string, int>> warned_;
  std::set<std::string> listed_hosts_;
  bool warned_of_ranks_ = false;
};

}  // namespace

LoggedGpu parse_gpu(std::string_view index, std::string_view text) {
  LoggedGpu gpu{.index = to_index(index), .model = to_name(text)};
  const auto open = text.rfind(" (");
  if (open != nowhere && text.ends_with(')') && std::ranges::count(text.substr(open), ':') == 2) {
    gpu.model = to_name(text.substr(0, open));
    gpu.address = to_name(text.substr(open + 2, text.size() - open - 3));
  }
  return gpu;
}

std::optional<Kind> fault_of(std::string_view text) {
  if (contains(text, "Invalid value when checking the pattern")) return Kind::corrupt;
  if (contains(text, " in expression ") || text.starts_with("Error: ")) return Kind::crash;
  return std::nullopt;
}

void add_error(Testcase& testcase, std::string_view text, std::size_t line, const Transcript& transcript) {
  // "... in expression f(x) on HOST, rank = 3 in ..."
  if (const auto end = text.find(", rank = "); end != nowhere) {
    const Words before = words_of(text.substr(0, end));
    if (before.size() > 1 && before.end()[-2] == "on") testcase.failed_hosts.insert(to_name(before.back()));
  }
  if (testcase.outcome) return;
  testcase.line = line;
  testcase.setup_problem = cuda_setup_problem(text);
  testcase.outcome = testcase.setup_problem
                         ? transcript.not_run(line, text)
                         : transcript.failed(line, fault_of(text).value_or(Kind::crash), text);
}

std::optional<std::size_t> number_of_row(std::string_view label) {
  const auto number = to_index(label.substr(0, label.find("->")));
  return number ? std::optional{static_cast<std::size_t>(*number)} : std::nullopt;
}

Result waived() {
  return {.status = Status::not_applicable, .reason = "nvbandwidth waived it on this hardware"};
}

bool is_between_gpus(std::string_view testcase) {
  return contains(testcase, "device_to_device") && !contains(testcase, "all_");
}

void add_invocation(const Invocation& invocation, const Transcript& transcript, Log& log) {
  Converter{invocation, transcript, log}.convert();
}

}  // namespace shakedown::logs::nvbandwidth
