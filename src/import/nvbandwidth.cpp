#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "core/error.hpp"
#include "core/text.hpp"
#include "import/importers.hpp"

namespace shakedown::logs {
namespace {

constexpr auto nowhere = std::string_view::npos;

struct MatrixRow {
  std::size_t line = 0;
  std::string label;
  std::vector<std::string> cells;
};

struct Matrix {
  std::string description;
  std::size_t columns = 0;
  std::vector<MatrixRow> rows;
};

struct Testcase {
  std::string name;
  std::size_t line = 0;
  std::vector<Matrix> matrices;
  std::optional<Result> outcome;  // If it was waived, failed or cut short.
};

// One invocation, from text or JSON.
struct Invocation {
  std::string host;
  std::map<std::string, std::string> versions;
  // In the order of a matrix's columns. Only a multinode build's have hosts of their own.
  std::vector<LoggedGpu> gpus;
  std::vector<Testcase> testcases;
};

// "Tesla T4 (00000000:3b:00)", or in old versions only the model.
LoggedGpu parse_gpu(std::string_view index, std::string_view text) {
  LoggedGpu gpu{.index = to_index(index), .model = std::string{text}};
  const auto open = text.rfind(" (");
  if (open != nowhere && text.ends_with(')') && std::ranges::count(text.substr(open), ':') == 2) {
    gpu.model = text.substr(0, open);
    gpu.address = text.substr(open + 2, text.size() - open - 3);
  }
  return gpu;
}

class Converter {
 public:
  Converter(const Invocation& invocation, const Transcript& transcript, Log& log)
      : invocation_{invocation},
        transcript_{transcript},
        log_{log},
        host_{invocation.host.empty() ? transcript.host : invocation.host} {}

  void convert() {
    for (std::size_t column = 0; column < invocation_.gpus.size(); ++column) note_gpu(gpu_at(column));
    for (const Testcase& testcase : invocation_.testcases) {
      for (const Matrix& matrix : testcase.matrices) add_matrix(testcase, matrix);
      if (!testcase.outcome) continue;
      log_.entries.push_back({.test = {.suite = "nvbandwidth", .name = testcase.name, .unit = "GB/s"},
                              .hosts = {host_},
                              .result = *testcase.outcome});
    }
    log_.versions_by_host[host_].insert(invocation_.versions.begin(), invocation_.versions.end());
  }

 private:
  LoggedGpu gpu_at(std::size_t column) const {
    LoggedGpu gpu = column < invocation_.gpus.size() ? invocation_.gpus[column] : LoggedGpu{};
    if (gpu.host.empty()) gpu.host = host_;
    if (!gpu.index) gpu.index = static_cast<int>(column);
    return gpu;
  }

  void note_gpu(const LoggedGpu& gpu) {
    if (noted_.emplace(gpu.host, *gpu.index).second) log_.gpus.push_back(gpu);
  }

  // What all the cells of a matrix share.
  static Test describe(const Testcase& testcase, const Matrix& matrix) {
    std::string name = testcase.name;
    for (const std::string_view half : {"Read1", "Read2", "Write1", "Write2", "Total"}) {
      if (contains(matrix.description, half)) name += "_" + lower_case(half);
    }
    const bool latency = contains(matrix.description, "(ns)");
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
            .like = "nvbandwidth/" + name,
            .resource = latency ? Resource::none : resource,
            .tolerance = link_is_known ? Tolerance::link : Tolerance::advisory,
            .cell = {.table = name}};
  }

  void add_matrix(const Testcase& testcase, const Matrix& matrix) {
    const Test shared = describe(testcase, matrix);
    const bool between_gpus = contains(shared.name, "device_to_device") && !contains(shared.name, "all_");
    // Old versions print 0.00 where newer ones print N/A, as the diagonal shows.
    const bool zero_is_blank =
        !matrix.rows.empty() && !matrix.rows[0].cells.empty() && matrix.rows[0].cells[0] != "N/A";
    const std::size_t first = log_.entries.size();
    for (const MatrixRow& row : matrix.rows) {
      // The bisection test's rows read "0->4".
      const Words ends = split(row.label, '-');
      const auto from = static_cast<std::size_t>(to_index(ends.front()).value_or(0));
      const auto partner =
          ends.size() == 2 && ends[1].starts_with('>') ? to_index(ends[1].substr(1)) : std::nullopt;
      for (std::size_t column = 0; column < row.cells.size(); ++column) {
        const std::size_t to = partner ? static_cast<std::size_t>(*partner) : column;
        if (between_gpus && from == to) continue;
        Entry entry = between_gpus || partner ? pair_entry(shared, gpu_at(from), gpu_at(to))
                                              : gpu_entry(shared, from, gpu_at(to));
        entry.result = result_of(row.cells[column], row.line, between_gpus && zero_is_blank);
        log_.entries.push_back(std::move(entry));
      }
    }
    std::vector<Entry*> pairs;
    for (std::size_t index = first; index < log_.entries.size(); ++index) {
      if (log_.entries[index].test.gpus.size() == 2) pairs.push_back(&log_.entries[index]);
    }
    separate_link_tiers(pairs);
    warn_of_isolated_gpus(pairs);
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
};

// "Running host_to_device_memcpy_ce."
std::optional<std::string_view> testcase_begun_by(std::string_view text) {
  if (!text.starts_with("Running ") || !text.ends_with('.')) return std::nullopt;
  const std::string_view name = text.substr(8, text.size() - 9);
  const bool plausible = name.ends_with("_ce") || name.ends_with("_sm") || name == "device_local_copy";
  return plausible && !contains(name, " ") ? std::optional{name} : std::nullopt;
}

bool is_description(std::string_view text) {
  return text.starts_with("Bisect benchmarking") ||
         (contains(text, "GPU") && (text.ends_with("bandwidth (GB/s)") || text.ends_with("(ns)")));
}

std::optional<Kind> fault_of(std::string_view text) {
  if (contains(text, "Invalid value when checking the pattern")) return Kind::corrupt;
  if (contains(text, " in expression ") || text.starts_with("Error: ")) return Kind::crash;
  return std::nullopt;
}

// From 0.6 on, a closing note shows that nvbandwidth reached its end.
bool ends_with_note(std::string_view version) {
  const Words numbers = split(version.substr(version.starts_with('v') ? 1 : 0), '.');
  return numbers.size() >= 2 && std::pair{to_count(numbers[0]), to_count(numbers[1])} >=
                                    std::pair{std::optional{0UL}, std::optional{6UL}};
}

Result waived() {
  return {.status = Status::not_applicable, .reason = "nvbandwidth waived it on this hardware"};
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
    return std::move(invocations_);
  }

 private:
  Invocation& current() { return invocations_.empty() ? invocations_.emplace_back() : invocations_.back(); }

  void read_line(const Line& line) {
    const std::string_view text = line.text;
    if (text.starts_with("nvbandwidth Version:")) {
      end_invocation();
      invocations_.emplace_back().versions["nvbandwidth"] = *after(text, ":");
      banner_line_ = line.number;
    } else if (const auto name = testcase_begun_by(text)) {
      end_testcase();
      current().testcases.push_back({.name = std::string{*name}, .line = line.number});
      running_ = true;
    } else if (invocations_.empty()) {
      return;
    } else if (text.starts_with("Waived:") || text.starts_with("Waiving ")) {
      end_testcase();
      const std::string_view named = text.starts_with("Waiving") ? text.substr(8, text.size() - 9) : "waived";
      current().testcases.push_back({.name = std::string{named}, .outcome = waived()});
    } else if (text.starts_with("NOTE: The reported results") && !current().testcases.empty()) {
      banner_line_.reset();
      end_testcase();
    } else if (const auto fault = fault_of(text); fault && (running_ || banner_line_)) {
      if (!running_) current().testcases.push_back({.name = "start"});
      current().testcases.back().outcome = transcript_.failed(line.number, *fault, text);
      running_ = false;
      banner_line_.reset();
    } else if (running_) {
      read_matrix_line(line);
    } else if (current().testcases.empty()) {
      read_banner_line(text);
    }
  }

  void read_banner_line(std::string_view text) {
    Invocation& invocation = current();
    if (text.starts_with("Driver Version:")) invocation.versions["driver"] = *after(text, ":");
    // "Device 0: MODEL (PCI)", or in a multinode build "Process 0 (HOST): device 0: MODEL (PCI)".
    const bool multinode = text.starts_with("Process ");
    const auto device = multinode                     ? after(text, "): device ")
                        : text.starts_with("Device ") ? after(text, " ")
                                                      : std::nullopt;
    if (!device || !contains(*device, ":")) return;
    LoggedGpu gpu = parse_gpu(device->substr(0, device->find(':')), *after(*device, ":"));
    if (!gpu.index) return;
    if (multinode) {
      const std::string_view host = after(text, "(").value_or("");
      gpu.host = host.substr(0, host.find(')'));
      if (invocation.host.empty()) invocation.host = gpu.host;
    } else if (invocation.gpus.empty() && words_of(previous_->text).size() == 1) {
      invocation.host = previous_->text;
    }
    invocation.gpus.push_back(std::move(gpu));
  }

  void read_matrix_line(const Line& line) {
    std::vector<Matrix>& matrices = current().testcases.back().matrices;
    const Words words = words_of(line.text);
    if (is_description(line.text)) {
      matrices.push_back({.description = line.text});
      in_matrix_ = true;
    } else if (words[0] == "SUM" || contains(line.text, "&&&& PERF")) {
      in_matrix_ = false;
    } else if (!in_matrix_ || !to_index(words[0].substr(0, words[0].find("->")))) {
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
        matrices.back().rows.push_back(
            {line.number, std::string{words[0]}, {words.begin() + 1, words.end()}});
      }
    }
  }

  // An excerpt may lack its SUM line, so the matrix's own shape says whether it is whole.
  static bool is_whole(const Testcase& testcase) {
    if (testcase.matrices.empty()) return false;
    const Matrix& last = testcase.matrices.back();
    const bool square = contains(testcase.name, "device_to_device") && !contains(testcase.name, "all_");
    const bool has_halves = contains(testcase.matrices.front().description, "1 bandwidth");
    return last.rows.size() >= std::max<std::size_t>(square ? last.columns : 1, 1) &&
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
        current().testcases.push_back(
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
  bool running_ = false;
  bool in_matrix_ = false;
};

std::string text_of(const Json& value) { return value.is_string() ? value.get<std::string>() : dump(value); }

std::string text_at(const Json& object, const char* key) {
  return object.is_object() && object.contains(key) && !object[key].is_null() ? text_of(object[key]) : "";
}

const Json& list_at(const Json& object, const char* key) {
  static const Json none = Json::array();
  return object.is_object() && object.contains(key) && object[key].is_array() ? object[key] : none;
}

// The JSON form appends the two halves and the total of a bidirectional test to one list of rows.
std::vector<Matrix> matrices_of(const Json& testcase, std::size_t line) {
  const Json& rows = list_at(testcase, "bandwidth_matrix");
  const std::string description = text_at(testcase, "bandwidth_description");
  const bool has_halves =
      contains(description, "Total") && !rows.empty() && rows.size() == 3 * rows[0].size();
  const std::size_t height = has_halves ? rows.size() / 3 : rows.size();
  const std::string_view half = contains(text_at(testcase, "name"), "write") ? "Write" : "Read";
  std::vector<Matrix> matrices;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    if (index % height == 0) {
      const bool is_half = has_halves && matrices.size() < 2;
      matrices.push_back(
          {.description = is_half ? fmt::format("{}{}", half, matrices.size() + 1) : description});
    }
    MatrixRow& row = matrices.back().rows.emplace_back(MatrixRow{line, std::to_string(index % height)});
    for (const Json& cell : rows[index]) row.cells.push_back(text_of(cell));
  }
  return matrices;
}

Invocation from_json(const Json& report, const Transcript& transcript, std::size_t line) {
  Invocation invocation{.host = text_at(report, "Hostname")};
  for (const auto& [name, key] :
       {std::pair{"nvbandwidth", "version"}, std::pair{"driver", "Driver Version"}}) {
    if (std::string version = text_at(report, key); !version.empty()) invocation.versions[name] = version;
  }
  for (const Json& item : list_at(report, "GPU Device list")) {  // "0: MODEL (PCI): (HOST)"
    const std::string device = text_of(item);
    std::string_view text = device;
    if (const auto host = text.rfind(": ("); host != nowhere && text.ends_with(')')) {
      invocation.host = text.substr(host + 3, text.size() - host - 4);
      text = text.substr(0, host);
    }
    invocation.gpus.push_back(parse_gpu(text.substr(0, text.find(':')), after(text, ":").value_or("")));
  }

  const std::string error = text_at(report, "error");
  const Result failure = transcript.failed(line, fault_of(error).value_or(Kind::crash), trim(error));
  bool error_placed = error.empty();
  for (const Json& item : list_at(report, "testcases")) {
    Testcase testcase{.name = text_at(item, "name"), .matrices = matrices_of(item, line)};
    const std::string status = text_at(item, "status");
    if (testcase.name.empty()) testcase.name = "unnamed";
    if (status == "Waived") {
      testcase.outcome = waived();
    } else if (status == "Running" && !error_placed) {
      testcase.outcome = failure;
      error_placed = true;
    } else if (lower_case(status) == "error" || !text_at(item, "error").empty()) {
      testcase.outcome = transcript.failed(line, Kind::crash,
                                           trim("nvbandwidth reports an error " + text_at(item, "error")));
    } else if (testcase.matrices.empty()) {
      testcase.outcome =
          transcript.not_run(line, fmt::format("nvbandwidth left it as '{}', with no figures", status));
    }
    invocation.testcases.push_back(std::move(testcase));
  }
  if (!error_placed) invocation.testcases.push_back({.name = "start", .outcome = failure});
  return invocation;
}

// The length of the JSON object that `text` starts with; nothing if it does not close.
std::optional<std::size_t> object_length(std::string_view text) {
  std::size_t depth = 0;
  bool in_string = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (in_string && text[at] == '\\') {
      ++at;
    } else if (text[at] == '"') {
      in_string = !in_string;
    } else if (!in_string && text[at] == '{') {
      ++depth;
    } else if (!in_string && text[at] == '}' && --depth == 0) {
      return at + 1;
    }
  }
  return std::nullopt;
}

constexpr std::string_view json_key = "\"nvbandwidth\"";

}  // namespace

bool is_nvbandwidth_output(std::string_view line) {
  return line.starts_with("nvbandwidth Version:") || line.starts_with(json_key) || testcase_begun_by(line);
}

void read_nvbandwidth_text(const Transcript& transcript, Log& log) {
  for (const Invocation& invocation : TextReader{transcript}.read())
    Converter{invocation, transcript, log}.convert();
}

void read_nvbandwidth_json(const Transcript& transcript, Log& log) {
  std::string text;
  std::map<std::size_t, std::size_t> line_ending_at;
  for (const Line& line : transcript.lines) {
    if (text.empty() && !contains(line.text, json_key)) continue;
    text += line.text + '\n';
    line_ending_at[text.size()] = line.number;
  }
  for (auto key = text.find(json_key); key != nowhere; key = text.find(json_key, key + 1)) {
    const std::size_t line = line_ending_at.upper_bound(key)->second;
    const auto open = text.find_first_not_of(" \t\n:", key + json_key.size());
    if (open == nowhere || text[open] != '{') continue;
    const auto length = object_length(std::string_view{text}.substr(open));
    if (!length) {
      throw UsageError{
          fmt::format("nvbandwidth's JSON at {} is cut short", printable(transcript.place(line))),
          "copy the whole file again, or leave it out"};
    }
    const Json report = parse_json(std::string_view{text}.substr(open, *length),
                                   "the object that begins at " + printable(transcript.place(line)));
    Converter{from_json(report, transcript, line), transcript, log}.convert();
    key = open + *length - 1;
  }
}

}  // namespace shakedown::logs
