#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "import/log.hpp"
#include "import/words.hpp"

namespace shakedown::logs {

struct Line {
  std::size_t number = 0;
  std::string text;  // Trimmed, without its launcher's prefix.
};

// One program's output. A file holds several where pdsh or `srun -l` ran a tool on many hosts at once.
struct Transcript {
  std::string file;
  std::string host;  // For output that names none: from the lines' prefix, or else the default.
  std::vector<Line> lines;
  bool is_one_of_many_tasks = false;  // Other tasks of the same launch printed a tool's output too.

  // "FILE:LINE"
  std::string place(std::size_t line) const;
  // `details` are further members of a JSON object, each with a comma before it.
  Result measured(std::size_t line, double value, std::string_view details = {}) const;
  Result not_run(std::size_t line, std::string_view reason) const;
  Result not_applicable(std::size_t line, std::string_view reason) const;
  Result failed(std::size_t line, Kind fault, std::string_view reason) const;

  // Throws UsageError once the file has too many results.
  void add(Log& log, Entry entry) const;
};

bool is_compressed(std::string_view bytes);
// Without UTF-16, byte order marks, carriage returns and a terminal's colours.
std::string plain_text(std::string_view bytes);

// Undoes encodings, colours, timestamps and prefixes. `is_tool_output` recognises a line that only a tool's
// own output holds, which shows what is a prefix and whose lines belong together.
std::vector<Transcript> read_transcripts(std::string_view file, std::string_view bytes,
                                         std::string_view default_host,
                                         bool (*is_tool_output)(std::string_view));

}  // namespace shakedown::logs
