#include <fmt/core.h>

#include <cmath>
#include <map>

#include "model/names.hpp"
#include "model/origins.hpp"
#include "report/checks.hpp"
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

// Empty if there is none.
template <typename Number>
std::string number(const std::optional<Number>& value) {
  return value && std::isfinite(*value) ? fmt::format("{}", *value) : "";
}

std::string size_field(Bytes bytes) { return bytes > 0 ? std::to_string(bytes) : ""; }

// against, limit, limit_source and margin.
std::string check_fields(const Judgement& judgement, std::size_t result) {
  const TightestCheck* tightest = tightest_of(judgement, result);
  if (tightest == nullptr) return ",,,";
  const Check& check = judgement.checks.at(static_cast<std::size_t>(tightest->check));
  return fmt::format("{},{},{},{}", name_of(check.against), number(check.limit), field(check.source),
                     number(std::optional{tightest->margin}));
}

// component and component_hosts, which are worded once: such a finding can cite every pair of a fleet.
std::map<const Finding*, std::string> component_fields(const Run& run, const Judgement& judgement) {
  std::map<const Finding*, std::string> fields;
  for (const Finding& finding : judgement.findings) {
    if (!finding.component) continue;
    fields[&finding] =
        fmt::format("{},{}", field(title_of(*finding.component)),
                    field(join_some(affected_hosts(run.inventory, finding), most_named_hosts)));
  }
  return fields;
}

}  // namespace

void write_csv(std::ostream& out, const Run& run, const Judgement& judgement) {
  out << "host,peer,suite,name,status,value,unit,bytes,reason,hosts,retest,"
         "severity,kind,finding,verdict,source,against,limit,limit_source,margin,component,component_"
         "hosts,run\r\n";
  const auto components = component_fields(run, judgement);
  const std::vector<const Finding*> findings = findings_by_result(run, judgement);
  for (std::size_t index = 0; index < run.tasks.size(); ++index) {
    const Task& task = run.tasks[index];
    const Test& test = *task.test;
    const Result& result = run.results[index];
    const Finding* finding = findings[index];
    const Origin* origin = origin_of(run, index);
    const bool has_value = result.status == Status::measured && std::isfinite(result.value);
    const Verdict verdict = task.hosts.size() <= 2 ? judgement.hosts[task.hosts.front()] : judgement.verdict;
    out << fmt::format(
        "{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{}\r\n", field(host_of(run, task)),
        field(peer_of(run, task)), field(test.suite), field(test.name), name_of(result.status),
        has_value ? fmt::format("{}", result.value) : "", field(test.unit), size_field(test.bytes),
        field(result.reason), task.hosts.size(), task.retest_of.has_value(),
        finding != nullptr ? name_of(finding->severity) : "",
        finding != nullptr ? name_of(finding->kind) : "", finding != nullptr ? field(finding->message) : "",
        name_of(verdict), name_of(run.info.source), check_fields(judgement, index),
        components.contains(finding) ? components.at(finding) : ",",
        origin != nullptr ? field(origin->name) : "");
  }
}

void write_checks_csv(std::ostream& out, const Run& run, const Judgement& judgement) {
  out << "name,outcome,against,bytes,limit,unit,only_warns,limit_source,count,worst,where,margin,reason,"
         "verdict,scope,source\r\n";
  const std::string about_run =
      fmt::format("{},{},{}", name_of(judgement.verdict), field(judgement.scope), name_of(run.info.source));
  for (const Check& check : judgement.checks) {
    out << fmt::format("{},{},{},{},{},{},{},{},{},{},{},{},,{}\r\n", field(check.name),
                       name_of(check.outcome), name_of(check.against), size_field(check.bytes),
                       number(check.limit), field(check.unit), check.only_warns, field(check.source),
                       check.count, number(check.worst), field(check.where), number(check.margin), about_run);
  }
  for (const NotChecked& entry : judgement.not_checked)
    out << fmt::format("{},not_checked,,,,,,,,,,,{},{}\r\n", field(entry.what), field(entry.reason),
                       about_run);
}

}  // namespace shakedown::report
