#include "cli/report_files.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "core/error.hpp"
#include "core/text.hpp"
#include "journal/format.hpp"
#include "report/formats.hpp"

namespace shakedown::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::array stored_formats{"json", "html"};

fs::path path_of(const fs::path& directory, const char* format) {
  return directory / fmt::format("report.{}", format);
}

// The file takes its place only once it is whole.
void write_file(const fs::path& directory, const char* format, const Run& run, const Judgement& judgement) {
  const fs::path path = path_of(directory, format);
  const fs::path draft = directory / fmt::format(".report.{}.{}", format, getpid());
  std::ofstream file{draft, std::ios::binary};
  if (file) report::find_format(format).write(file, run, judgement);
  file.close();
  if (file && std::rename(draft.c_str(), path.c_str()) == 0) return;
  const std::string cause = std::strerror(errno);
  std::remove(draft.c_str());
  throw Error{fmt::format("cannot write {}: {}", printable(path.string()), cause),
              "free some space; `shakedown report` then writes the files from the journal"};
}

// The old files make room. The new ones are dated before the journal, so that `report` takes them for stale.
void write_brief_files(const fs::path& directory, const Run& run, Judgement judgement) {
  const Run brief{.info = run.info, .inventory = run.inventory, .took = run.took};
  judgement.tightest.clear();
  for (Finding& finding : judgement.findings) {
    finding.results.clear();
    finding.measured = finding.expected = std::nullopt;
  }
  std::error_code error;
  for (const char* format : stored_formats) fs::remove(path_of(directory, format), error);
  const auto journaled = fs::last_write_time(directory / journal::file_name, error);
  try {
    for (const char* format : stored_formats) {
      write_file(directory, format, brief, judgement);
      if (!error) fs::last_write_time(path_of(directory, format), journaled - std::chrono::seconds{2}, error);
    }
  } catch (const Error&) {
    return;  // No file is better than one with another verdict.
  }
}

}  // namespace

void write_report_files(const fs::path& directory, const Run& run, const Judgement& judgement) {
  for (const char* format : stored_formats) write_file(directory, format, run, judgement);
}

bool write_final_report_files(const fs::path& directory, const Run& run, Judgement& judgement) {
  try {
    write_report_files(directory, run, judgement);
    return true;
  } catch (const Error& error) {
    judgement.findings.push_back({.message = "the report files lack the results", .fix = error.what()});
    if (judgement.verdict == Verdict::pass) judgement.verdict = Verdict::incomplete;
  }
  write_brief_files(directory, run, judgement);
  return false;
}

bool are_report_files_stale(const fs::path& directory) {
  std::error_code error;
  const auto journaled = fs::last_write_time(directory / journal::file_name, error);
  return std::ranges::any_of(stored_formats, [&](const char* format) {
    return fs::last_write_time(path_of(directory, format), error) < journaled || error;
  });
}

}  // namespace shakedown::cli
