#include <fmt/core.h>
#include <unistd.h>

#include <iostream>

#include "cli/commands.hpp"
#include "cli/expectation_files.hpp"
#include "cli/report_files.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "journal/reader.hpp"
#include "judge/baseline.hpp"
#include "judge/judge.hpp"
#include "report/formats.hpp"
#include "report/html/one_host.hpp"
#include "report/text.hpp"
#include "suites/list.hpp"

namespace shakedown::cli {
namespace {

// A killed run or a full disk leaves report files that are older than the journal. A directory that is
// someone else's is left alone, since the report on standard output is whole all the same.
void refresh_stale_files(const std::filesystem::path& directory, const Run& run, Judgement& judgement) {
  const bool is_stale = !run.took || are_report_files_stale(directory);
  if (is_stale && access(directory.c_str(), W_OK) == 0 && !journal::is_being_written(directory))
    write_final_report_files(directory, run, judgement);
}

}  // namespace

int report_command(const ReportRequest& request, const std::string& expect) {
  const report::Format& format = report::find_format(request.format);
  if (!request.host.empty() && format.name != "text" && format.name != "html")
    throw UsageError{"--host is only for the text and html formats", "drop one of the two"};
  const JsonText expectations = load_expectations(expect);
  Run run = journal::read(request.directory);
  if (!expect.empty()) run.info.expectations = expectations;
  run.info.judged_again_by = expect;
  Judgement judgement = judge::judge(run);
  if (expect.empty()) refresh_stale_files(request.directory, run, judgement);
  if (request.host.empty()) {
    format.write(std::cout, run, judgement);
  } else if (format.name == "html") {
    report::write_host_html(std::cout, run, judgement, request.host);
  } else {
    report::write_host_text(std::cout, run, judgement, request.host);
  }
  return exit_code(judgement.verdict);
}

int baseline_command(const std::string& directory) {
  std::cout << judge::baseline_from(journal::read(directory));
  return 0;
}

int list_command() {
  std::cout << "Suites, in the order in which they run:\n";
  for (const Suite& suite : suites::all()) {
    std::cout << fmt::format("  {:<11} {}{}\n", suite.name, suite.summary,
                             suite.by_default ? "" : " (only when named)");
  }
  std::vector<std::string> names;
  for (const report::Format& format : report::formats()) names.emplace_back(format.name);
  std::cout << "Formats: " << join(names) << "\nPlatforms: " << join(platform_names()) << '\n';
  return 0;
}

}  // namespace shakedown::cli
