#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/text.hpp"
#include "import/importers.hpp"
#include "import/nvbandwidth.hpp"

namespace shakedown::logs {
namespace {

using namespace nvbandwidth;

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
  Invocation invocation{.host = to_name(text_at(report, "Hostname"))};
  for (const auto& [name, key] :
       {std::pair{"nvbandwidth", "version"}, std::pair{"driver", "Driver Version"}}) {
    if (const std::string version = to_name(text_at(report, key)); !version.empty())
      invocation.versions[name] = version;
  }
  for (const Json& item : list_at(report, "GPU Device list")) {  // "0: MODEL (PCI): (HOST)"
    const std::string device = text_of(item);
    std::string_view text = device;
    if (const auto host = text.rfind(": ("); host != nowhere && text.ends_with(')')) {
      invocation.host = to_name(text.substr(host + 3, text.size() - host - 4));
      text = text.substr(0, host);
    }
    invocation.gpus.emplace(invocation.gpus.size(),
                            parse_gpu(text.substr(0, text.find(':')), after(text, ":").value_or("")));
  }

  const std::string error = text_at(report, "error");
  bool error_placed = error.empty();
  for (const Json& item : list_at(report, "testcases")) {
    Testcase testcase{.name = to_name(text_at(item, "name")), .matrices = matrices_of(item, line)};
    const std::string status = text_at(item, "status");
    if (testcase.name.empty()) testcase.name = "unnamed";
    if (status == "Waived") {
      testcase.outcome = waived();
    } else if (status == "Running" && !error_placed) {
      add_error(testcase, trim(error), line, transcript);
      error_placed = true;
    } else if (lower_case(status) == "error" || !text_at(item, "error").empty()) {
      testcase.outcome = transcript.failed(line, Kind::crash,
                                           trim("nvbandwidth reports an error " + text_at(item, "error")));
    } else if (testcase.matrices.empty()) {
      testcase.outcome =
          transcript.not_run(line, fmt::format("nvbandwidth left it as '{}', with no figures", status));
    }
    invocation.testcases.push_back(std::move(testcase));
    require_within(transcript.file, invocation.testcases.size(), most_results, "results");
  }
  if (!error_placed)
    add_error(invocation.testcases.emplace_back(Testcase{.name = "start"}), trim(error), line, transcript);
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

bool is_nvbandwidth_json(std::string_view line) { return line.starts_with(json_key); }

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
    require_within(transcript.file, *length, largest_json, "bytes in one JSON object");
    const Json report = parse_json(std::string_view{text}.substr(open, *length),
                                   "the object that begins at " + printable(transcript.place(line)));
    add_invocation(from_json(report, transcript, line), transcript, log);
    key = open + *length - 1;
  }
}

}  // namespace shakedown::logs
