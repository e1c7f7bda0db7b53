#include "cli/evidence_commands.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <iostream>
#include <map>
#include <set>

#include "cli/expectation_files.hpp"
#include "cli/fabric_input.hpp"
#include "cli/report_files.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "import/fabric_file.hpp"
#include "import/import.hpp"
#include "import/limits.hpp"
#include "journal/reader.hpp"
#include "journal/writer.hpp"
#include "judge/judge.hpp"
#include "judge/signoff.hpp"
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

struct ImportedFiles {
  // A job's log may start with its topology, so only a file without results is taken for a fabric.
  void add(const std::string& file, const std::string& default_host) {
    std::string bytes = read_log_file(file);
    try {
      logs.push_back(logs::read_log(file, bytes, default_host));
    } catch (const UsageError&) {
      const logs::FabricFile kind = logs::recognise_fabric_file(bytes);
      if (kind == logs::FabricFile::none) throw;
      if (kind == logs::FabricFile::guid_list) {
        guid_lists.emplace_back(file, std::move(bytes));
      } else if (fabric) {
        throw UsageError{
            fmt::format("{} and {} both describe the fabric", printable(fabric->origin), printable(file)),
            "give one; the dumps of separate subnets can be joined with cat"};
      } else {
        fabric = logs::read_fabric(file, bytes);
      }
    }
  }

  Run assemble() && {
    for (const auto& [file, bytes] : guid_lists) {
      if (!fabric || !fabric->knows_cables())
        throw UsageError{printable(file) + " only names adapters",
                         "import it with the dump by ibnetdiscover that has them"};
      logs::name_adapters(*fabric, file, bytes);
    }
    Run run = logs::assemble(std::move(logs));
    if (fabric) logs::add_fabric(run, std::move(*fabric));
    return run;
  }

  std::vector<logs::Log> logs;
  std::optional<Fabric> fabric;
  std::vector<std::pair<std::string, std::string>> guid_lists;  // Each file's name and content.
};

ImportedFiles read_files(std::vector<std::string> files, const std::string& fabric_file) {
  std::error_code ignored;
  // A glob may take in the file of --fabric too.
  std::set<std::filesystem::path> seen{std::filesystem::canonical(fabric_file, ignored)};
  std::erase_if(files, [&](const std::string& file) {
    std::error_code error;
    const auto path = std::filesystem::canonical(file, error);
    return !error && !seen.insert(path).second;
  });
  const std::vector<std::string> hosts = default_hosts(files);
  ImportedFiles read;
  if (!fabric_file.empty()) read.fabric = read_fabric_file(fabric_file);
  std::vector<std::string> refusals;
  for (std::size_t index = 0; index < files.size(); ++index) {
    try {
      read.add(files[index], hosts[index]);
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

// Joining a large fleet takes a while, so what can be seen at once is refused first.
void check_directories(const std::vector<std::string>& directories, const std::filesystem::path& out) {
  std::error_code error;
  if (std::filesystem::exists(out / journal::file_name, error))
    throw UsageError{printable(out.string()) + " already holds a run", "choose a new directory with --out"};
  std::set<std::filesystem::path> seen;
  for (const std::string& directory : directories) {
    if (directory.empty())
      throw UsageError{"a directory's name is empty", "check the variable that should hold it"};
    const std::filesystem::path path = std::filesystem::canonical(directory, error);
    if (!error && !seen.insert(path).second)
      throw UsageError{printable(directory) + " is named twice", "name each run once, oldest first"};
    if (journal::is_being_written(directory))
      throw UsageError{printable(directory) + " holds a run that is still going on", "wait for its end"};
  }
}

}  // namespace

int compare_command(const std::string& old_dir, const std::string& new_dir, const std::string& format) {
  if (format != "text" && format != "json")
    throw UsageError{"compare has no format '" + printable(format) + "'", "choose text or json"};
  const report::JudgedRun before = read_judged(old_dir);
  const report::JudgedRun after = read_judged(new_dir);
  const report::Comparison comparison = report::compare(before, after);
  (format == "json" ? report::write_comparison_json : report::write_comparison)(std::cout, before, after,
                                                                                comparison);
  return exit_code(comparison.verdict());
}

int import_command(const std::vector<std::string>& files, const std::string& out, RunInfo info) {
  Run imported = read_files(files, info.options.fabric).assemble();
  info.source = Source::imported;
  journal::Journal journal{out, std::move(info)};
  journal.set_inventory(std::move(imported.inventory));
  for (const Step& part : logs::split_plan(std::move(imported.tasks))) journal.plan(part);
  for (std::size_t task = 0; task < imported.results.size(); ++task)
    journal.record(task, std::move(imported.results[task]));
  for (Finding& note : imported.notes) journal.note(std::move(note));
  journal.finish(*imported.took);

  // Read back, so that `report` later gives the same bytes.
  auto [run, judgement] = read_judged(out);
  write_final_report_files(out, run, judgement);
  report::write_text(std::cout, run, judgement);
  return exit_code(judgement.verdict);
}

int signoff_command(const std::vector<std::string>& directories, const std::string& out,
                    const std::string& expect, const RunInfo& info) {
  check_directories(directories, out);
  Run joined = judge::join_runs(
      directories, [&](std::size_t index) { return journal::read(directories[index]); },
      load_expectations(expect));
  joined.info.command = info.command;
  joined.info.versions = info.versions;
  journal::Journal journal{out, joined.info};
  try {
    journal.store(std::move(joined));
  } catch (const Error&) {
    journal.discard();
    throw;
  }
  Judgement judgement = judge::judge(journal.run());
  write_final_report_files(out, journal.run(), judgement);
  report::write_text(std::cout, journal.run(), judgement);
  return exit_code(judgement.verdict);
}

}  // namespace shakedown::cli
