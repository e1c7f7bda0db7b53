#include <fmt/core.h>

#include <algorithm>

#include "model/names.hpp"
#include "report/exports.hpp"
#include "report/exports_common.hpp"

namespace shakedown::report {
namespace {

enum class Ending { passed, failure, error, skipped };

struct Case {
  std::string group;
  std::string name;
  Ending ending = Ending::passed;
  std::string type;
  std::string message;
  std::string output;
};

std::string with_fix(const Finding& finding) { return finding.message + ". Fix: " + finding.fix; }

Case verdict_case(const Run& run, Verdict verdict, const std::string& scope) {
  return {.group = "verdict",
          .name = fmt::format("verdict of the {} run", name_of(run.info.source)),
          .ending = verdict == Verdict::pass   ? Ending::passed
                    : verdict == Verdict::fail ? Ending::failure
                                               : Ending::error,
          .type = name_of(verdict),
          .message = fmt::format("the verdict is {}", name_of(verdict)),
          .output = scope.empty() ? "" : "scope: " + scope};
}

Case finding_case(const Run& run, const Finding& finding, std::size_t number) {
  const bool fails = finding.severity == Severity::fail;
  const std::string text =
      with_fix(finding) + (finding.hosts.empty() ? "" : ". It " + reach_of(run.inventory, finding));
  return {.group = "findings",
          .name = fmt::format("{}: {} (finding {})", subject_of(run, finding), name_of(finding.kind), number),
          .ending = fails ? Ending::failure : Ending::passed,
          .type = name_of(finding.kind),
          .message = text,
          .output = fails ? "" : "warning: " + text};
}

bool fails_a_component(const Finding* finding) {
  return finding != nullptr && finding->component && finding->severity == Severity::fail;
}

Case result_case(const Run& run, std::size_t index, const Finding* finding, Verdict verdict) {
  const Task& task = run.tasks[index];
  const Result& result = run.results[index];
  Case item{.group = task.test->suite,
            .name = task.test->name,
            .type = name_of(result.status),
            .message = result.reason};
  if (task.hosts.size() <= 2 && fails_a_component(finding))
    item.name += fmt::format(" on {}", host_of(run, task));
  if (task.hosts.size() == 2) item.name += fmt::format(" with {}", peer_of(run, task));
  if (task.hosts.size() > 2) item.name += fmt::format(" on {} hosts", task.hosts.size());
  if (task.retest_of) item.name += " (retest)";
  if (result.status == Status::measured) {
    item.output = fmt::format("{} {}", result.value, task.test->unit);
  } else if (result.status == Status::not_applicable || verdict == Verdict::pass) {
    item.ending = Ending::skipped;
  } else {
    // CI systems show a skip as green, and what was not measured must not look like a pass.
    item.ending = result.status == Status::not_run ? Ending::error : Ending::failure;
  }
  if (finding != nullptr && finding->severity == Severity::fail) {
    item.ending = Ending::failure;
    item.type = name_of(finding->kind);
    item.message = with_fix(*finding);
  }
  return item;
}

void write_suite(std::ostream& out, const Run& run, const std::string& name, const std::vector<Case>& cases) {
  const auto count = [&](Ending ending) { return std::ranges::count(cases, ending, &Case::ending); };
  const std::string suite = markup(name);
  out << fmt::format(R"(<testsuite name="{}" tests="{}" failures="{}" errors="{}" skipped="{}">)", suite,
                     cases.size(), count(Ending::failure), count(Ending::error), count(Ending::skipped))
      << "\n<properties>";
  const auto property = [&](const char* key, const std::string& value) {
    if (!value.empty()) out << fmt::format(R"(<property name="{}" value="{}"/>)", key, markup(value));
  };
  property("source", std::string{name_of(run.info.source)});
  property("judged_again_by", run.info.judged_again_by);
  out << "</properties>\n";
  for (const Case& item : cases) {
    out << fmt::format(R"(<testcase classname="{}.{}" name="{}">)", suite, markup(item.group),
                       markup(item.name));
    if (item.ending == Ending::skipped) {
      out << fmt::format(R"(<skipped message="{}"/>)", markup(item.message));
    } else if (item.ending != Ending::passed) {
      out << fmt::format(R"(<{0} type="{1}" message="{2}">{2}</{0}>)",
                         item.ending == Ending::error ? "error" : "failure", item.type, markup(item.message));
    }
    if (!item.output.empty()) out << "<system-out>" << markup(item.output) << "</system-out>";
    out << "</testcase>\n";
  }
  out << "</testsuite>\n";
}

}  // namespace

void write_junit(std::ostream& out, const Run& run, const Judgement& judgement) {
  const std::vector<Host>& hosts = run.inventory.hosts;
  // The last is for the run as a whole.
  std::vector<std::vector<const Finding*>> findings_of_hosts(hosts.size() + 1);
  for (const Finding& finding : judgement.findings)
    findings_of_hosts[finding.host.value_or(hosts.size())].push_back(&finding);
  const std::vector<const Finding*> findings = findings_by_result(run, judgement);
  // A fault between hosts fails no host, so its evidence goes with the run.
  auto tasks = tasks_of_hosts(run);
  const auto is_the_runs = [&](std::size_t result) { return fails_a_component(findings[result]); };
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    std::ranges::copy_if(tasks[host], std::back_inserter(tasks.back()), is_the_runs);
    std::erase_if(tasks[host], is_the_runs);
  }

  out << fmt::format("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"shakedown ({})\">\n",
                     name_of(run.info.source));
  for (std::size_t host = 0; host < tasks.size(); ++host) {
    const bool whole_run = host == hosts.size();
    std::vector<Case> cases{
        verdict_case(run, whole_run ? judgement.verdict : judgement.hosts[host], judgement.scope)};
    for (const Finding* finding : findings_of_hosts[host]) {
      cases.push_back(
          finding_case(run, *finding, static_cast<std::size_t>(finding - judgement.findings.data()) + 1));
    }
    for (const std::size_t result : tasks[host]) {
      cases.push_back(result_case(run, result, findings[result], judgement.verdict));
    }
    write_suite(out, run, whole_run ? "shakedown" : hosts[host].name, cases);
  }
  out << "</testsuites>\n";
}

}  // namespace shakedown::report
