#include "cli/evidence_commands.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <iostream>
#include <map>
#include <set>

#include "cli/report_files.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "import/import.hpp"
#include "import/limits.hpp"
#include "journal/reader.hpp"
#include "journal/writer.hpp"
#include "judge/judge.hpp"
#include "report/compare.hpp"
#include "report/text.hpp"

namespace shakedown::cli {
namespace {

std::string read_log_file(const std::string& file) {
  std::error_code ignored;
  if (std::filesystem::is_directory(file, ignored)) {
    throw UsageError{printable(file) + " is a directory", "name the logs in it, as in DIR/*.log"};
  }
  return read_file(file, logs::largest_log);
}

// Logs that name no host are known by their file's name, so a/gpu-copy.log and b/gpu-copy.log need more than
// that.
std::vector<std::string> default_hosts(const std::vector<std::string>& files) {
  std::map<std::string, int> uses;
  for (const std::filesystem::path file : files) ++uses[file.stem()];
  std::vector<std::string> hosts;
  hosts.reserve(files.size());
  for (const std::filesystem::path file : files) {
    hosts.push_back(uses[file.stem()] == 1 ? file.stem() : file.parent_path().filename() / file.stem());
  }
  uses.clear();
  for (const std::string& host : hosts) ++uses[host];
  for (std::size_t index = 0; index < files.size(); ++index) {
    if (uses[hosts[index]] > 1) hosts[index] = files[index];
  }
  return hosts;
}

std::vector<logs::Log> read_logs(std::vector<std::string> files) {
  std::set<std::filesystem::path> seen;
  std::erase_if(files, [&](const std::string& file) {
    std::error_code error;
    const auto path = std::filesystem::canonical(file, error);
    return !error && !seen.insert(path).second;
  });
  const std::vector<std::string> hosts = default_hosts(files);
  std::vector<logs::Log> read;
  std::vector<std::string> refusals;
  for (std::size_t index = 0; index < files.size(); ++index) {
    try {
      read.push_back(logs::read_log(files[index], read_log_file(files[index]), hosts[index]));
    } catch (const UsageError& error) {
      if (files.size() == 1) throw;
      refusals.emplace_back(error.what());
    }
  }
  if (!refusals.empty()) {
    throw UsageError{fmt::format("{}\n{} of {} files cannot be imported, so nothing was written",
                                 join(refusals, "\n"), refusals.size(), files.size()),
                     "deal with each as said above"};
  }
  return read;
}

report::JudgedRun read_judged(const std::string& directory) {
  report::JudgedRun judged{.run = journal::read(directory)};
  judged.judgement = judge::judge(judged.run);
  return judged;
}

}  // namespace

int compare_command(const std::string& old_dir, const std::string& new_dir) {
  const report::JudgedRun before = read_judged(old_dir);
  const report::JudgedRun after = read_judged(new_dir);
  const report::Comparison comparison = report::compare(before, after);
  report::write_comparison(std::cout, before, after, comparison);
  return exit_code(comparison.verdict());
}

int import_command(const std::vector<std::string>& files, const std::string& out, RunInfo info) {
  Run imported = logs::assemble(read_logs(files));
  info.source = Source::imported;
  journal::Journal journal{out, std::move(info)};
  journal.set_inventory(std::move(imported.inventory));
  for (const Step& part : logs::split_plan(std::move(imported.tasks))) journal.plan(part);
  for (std::size_t task = 0; task < imported.results.size(); ++task)
    journal.record(task, std::move(imported.results[task]));
  for (Finding& note : imported.notes) journal.note(std::move(note));
  journal.finish(*imported.took);

  // Read back, so that `report` later gives the same bytes.
  const auto [run, judgement] = read_judged(out);
  write_report_files(out, run, judgement);
  report::write_text(std::cout, run, judgement);
  return exit_code(judgement.verdict);
}

}  // namespace shakedown::cli
