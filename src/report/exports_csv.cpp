#include <fmt/core.h>

#include <cmath>

#include "model/names.hpp"
#include "report/exports.hpp"
#include "report/exports_common.hpp"

namespace shakedown::report {
namespace {

// RFC 4180, with an apostrophe before anything that a spreadsheet would run as a formula.
std::string field(std::string_view raw) {
  std::string text = well_formed(raw);
  const auto first = text.find_first_not_of(" \t\n");
  if (first != std::string::npos && std::string_view{"=+-@"}.find(text[first]) != std::string_view::npos) {
    text.insert(0, "'");
  }
  // Some locales split at semicolons.
  if (text.find_first_of(",;\"\t\n") == std::string::npos) return text;
  std::string quoted = "\"";
  for (const char letter : text) quoted.append(letter == '"' ? 2 : 1, letter);
  return quoted + '"';
}

}  // namespace

void write_csv(std::ostream& out, const Run& run, const Judgement& judgement) {
  out << "host,peer,suite,name,status,value,unit,bytes,reason,hosts,retest,"
         "severity,kind,finding,verdict,source\r\n";
  const std::vector<const Finding*> findings = findings_by_result(run, judgement);
  for (std::size_t index = 0; index < run.tasks.size(); ++index) {
    const Task& task = run.tasks[index];
    const Test& test = *task.test;
    const Result& result = run.results[index];
    const Finding* finding = findings[index];
    const bool has_value = result.status == Status::measured && std::isfinite(result.value);
    const Verdict verdict = task.hosts.size() <= 2 ? judgement.hosts[task.hosts.front()] : judgement.verdict;
    out << fmt::format(
        "{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{}\r\n", field(host_of(run, task)),
        field(peer_of(run, task)), field(test.suite), field(test.name), name_of(result.status),
        has_value ? fmt::format("{}", result.value) : "", field(test.unit),
        test.bytes > 0 ? std::to_string(test.bytes) : "", field(result.reason), task.hosts.size(),
        task.retest_of.has_value(), finding != nullptr ? name_of(finding->severity) : "",
        finding != nullptr ? name_of(finding->kind) : "", finding != nullptr ? field(finding->message) : "",
        name_of(verdict), name_of(run.info.source));
  }
}

}  // namespace shakedown::report
