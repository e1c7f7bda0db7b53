#include "import/transcript.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "core/encoding.hpp"
#include "core/error.hpp"
#include "core/text.hpp"

namespace shakedown::logs {
namespace {

constexpr std::size_t longest_reason = 400;

// In `shape`, 0 stands for any digit.
bool starts_like(std::string_view text, std::string_view shape) {
  return text.size() >= shape.size() &&
         std::equal(shape.begin(), shape.end(), text.begin(), [](char wanted, char letter) {
           return wanted == '0' ? is_digit(letter) : wanted == letter;
         });
}

// From kubectl, ts or mpirun --timestamp-output.
std::string_view without_timestamp(std::string_view text) {
  const bool bracketed = text.starts_with('[');
  const std::string_view rest = text.substr(bracketed ? 1 : 0);
  for (const std::string_view shape : {"0000-00-00T00:00:00", "0000-00-00 00:00:00", "00:00:00"}) {
    if (!starts_like(rest, shape)) continue;
    const auto end = rest.find(bracketed ? ']' : ' ', shape.size());
    return end == nowhere ? std::string_view{} : trim(rest.substr(end + 1));
  }
  return text;
}

struct Labelled {
  std::string_view label;
  std::string_view text;
  // A rank's number is always a prefix. "Name:" is one only if it is seen before a tool's output.
  bool is_rank = false;
};

Labelled split_label(std::string_view text) {
  const auto rest_from = [&](std::size_t at) { return without_timestamp(trim(text.substr(at))); };
  for (const std::string_view tag : {"<stdout>:", "<stderr>:"}) {
    if (const auto at = text.substr(0, 128).find(tag); at != nowhere) {
      const std::string_view job = text.substr(0, text.substr(0, at).rfind(']'));
      return {job.substr(job.find_last_of(",[") + 1), rest_from(at + tag.size()), true};
    }
  }
  if (const auto end = text.find(']'); text.starts_with('[') && end != nowhere) {
    const std::string_view label = text.substr(1, end - 1);
    return {label, rest_from(end + 1), to_count(label).has_value()};
  }
  const std::string_view word = text.substr(0, text.find_first_of(" \t"));
  if (word.size() > 1 && word.ends_with(':')) {
    const std::string_view label = word.substr(0, word.size() - 1);
    return {label, rest_from(word.size()), to_count(label).has_value()};
  }
  if (const std::string_view rest = trim(text.substr(word.size())); rest.starts_with('|') && word != "|") {
    return {word, without_timestamp(trim(rest.substr(1)))};
  }
  return {{}, text};
}

Result ended(const Transcript& transcript, std::size_t line, Status status, std::string_view reason) {
  Result result = transcript.measured(line, 0);
  result.status = status;
  result.reason = fmt::format("{} ({})", reason.substr(0, longest_reason), transcript.place(line));
  return result;
}

}  // namespace

bool is_compressed(std::string_view bytes) {
  constexpr std::string_view signatures[] = {"\x1f\x8b", "PK\x03\x04", "\x28\xb5\x2f\xfd", "BZh",
                                             "\xfd\x37zXZ"};
  return std::ranges::any_of(signatures, [&](std::string_view start) { return bytes.starts_with(start); });
}

std::string plain_text(std::string_view bytes) {
  std::string text = to_text(std::string{bytes});
  auto end = text.begin();
  for (std::string_view rest = text; !rest.empty(); rest.remove_prefix(1)) {
    if (rest.front() == '\x1b' && rest.starts_with("\x1b[")) {
      rest.remove_prefix(std::min(rest.find_first_not_of("0123456789;?", 2), rest.size() - 1));
    } else if (rest.front() != '\0' && rest.front() != '\x1a') {
      *end++ = rest.front();
    }
  }
  text.erase(end, text.end());
  return text;
}

void require_within(std::string_view file, std::size_t count, std::size_t limit, std::string_view what) {
  if (count <= limit) return;
  throw UsageError{fmt::format("{} has more than {} {}", printable(file), limit, what),
                   "check that it is the right file, or split it between two runs of the tool"};
}

std::string Transcript::place(std::size_t line) const {
  return fmt::format("{}:{}", std::string_view{file}.substr(file.rfind('/') + 1), line);
}

Result Transcript::measured(std::size_t line, double value, std::string_view details) const {
  return {.status = Status::measured,
          .value = value,
          .details = JsonText::from_text(
              fmt::format(R"({{"file":{},"line":{}{}}})", json_string(file), line, details))};
}

Result Transcript::not_run(std::size_t line, std::string_view reason) const {
  return ended(*this, line, Status::not_run, reason);
}

Result Transcript::not_applicable(std::size_t line, std::string_view reason) const {
  return ended(*this, line, Status::not_applicable, reason);
}

Result Transcript::failed(std::size_t line, Kind fault, std::string_view reason) const {
  Result result = ended(*this, line, fault == Kind::hang ? Status::timed_out : Status::failed, reason);
  result.fault = fault;
  return result;
}

void Transcript::add(Log& log, Entry entry) const {
  log.host_results += entry.hosts.size();
  log.entries.push_back(std::move(entry));
  require_within(file, log.entries.size(), most_results, "results");
  require_within(file, log.host_results, most_host_results, "results, counting each once for each host");
}

std::vector<Transcript> read_transcripts(std::string_view file, std::string_view bytes,
                                         std::string_view default_host,
                                         bool (*is_tool_output)(std::string_view)) {
  const std::string text = plain_text(bytes);
  require_within(file, static_cast<std::size_t>(std::ranges::count(text, '\n')), most_lines, "lines");
  std::vector<std::string_view> lines = split(text, '\n');
  std::vector<Transcript> transcripts;
  std::map<std::string_view, std::size_t> by_label;
  std::vector<Labelled> writers;
  for (std::string_view& line : lines) {
    require_within(file, line.size(), longest_line, "bytes on one line");
    line = without_timestamp(trim(line));
    const Labelled labelled = split_label(line);
    if (is_tool_output(labelled.text) && by_label.emplace(labelled.label, writers.size()).second) {
      writers.push_back(labelled);
      require_within(file, writers.size(), most_results, "results");
    }
  }
  if (writers.empty()) writers.emplace_back();
  for (const Labelled& writer : writers) {
    std::string host = to_name(writer.label);
    const bool is_one_of_many_tasks = writer.is_rank && writers.size() > 1;
    if (is_one_of_many_tasks) {
      host = fmt::format("{}-task{}", default_host, host);
    } else if (writer.is_rank || host.empty()) {
      host = default_host;
    }
    transcripts.push_back(
        {.file = std::string{file}, .host = host, .is_one_of_many_tasks = is_one_of_many_tasks});
  }

  // Other ranks' errors and the launcher's own lines go with whoever wrote last.
  std::size_t current = 0;
  for (std::size_t index = 0; index < lines.size(); ++index) {
    const Labelled labelled = split_label(lines[index]);
    const auto writer = by_label.find(labelled.label);
    if (writer != by_label.end() && !lines[index].empty()) current = writer->second;
    const std::string_view own = writer != by_label.end() || labelled.is_rank ? labelled.text : lines[index];
    // Text copied from a web page's table has rows of bars.
    if (own.find_first_not_of("| \t") != nowhere)
      transcripts[current].lines.push_back({index + 1, std::string{own}});
  }
  return transcripts;
}

}  // namespace shakedown::logs
