// The verdict, the findings and the command are plain HTML, so that they show in a mail preview that runs no
// script.

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <report_assets.hpp>

#include "model/names.hpp"
#include "report/exports.hpp"
#include "report/exports_common.hpp"
#include "report/html/one_host.hpp"
#include "report/html/page_checks.hpp"
#include "report/html/page_data.hpp"
#include "report/html/page_xids.hpp"
#include "report/html/prose.hpp"

namespace shakedown::report {
namespace {

constexpr Bytes page_budget = 9'500'000;
constexpr Bytes findings_budget = 1'500'000;
constexpr std::size_t findings_shown_at_first = 25;
constexpr std::size_t longest_open_command = 500;

const char* mark_of(Verdict verdict) {
  return verdict == Verdict::pass ? "✓" : verdict == Verdict::fail ? "✕" : "?";
}

std::string headline_of(const Judgement& judgement) {
  const std::size_t hosts = judgement.hosts.size();
  if (hosts == 0) return judgement.verdict == Verdict::incomplete ? "No host reported" : "No host is named";
  const bool fabric_fails = std::ranges::any_of(judgement.findings, [](const Finding& finding) {
    return (finding.component || finding.peer) && finding.severity == Severity::fail;
  });
  const bool only_run_fails =
      judgement.verdict == Verdict::fail && std::ranges::count(judgement.hosts, Verdict::fail) == 0;
  return fmt::format("{} of {} pass{}{}", std::ranges::count(judgement.hosts, Verdict::pass),
                     count_of(hosts, "host"), hosts == 1 ? "es" : "",
                     fabric_fails     ? "; a fault lies between hosts"
                     : only_run_fails ? "; the run as a whole fails"
                                      : "");
}

std::string hardware_of(const Inventory& inventory) {
  const auto models = gpus_by_model(inventory);
  std::vector<std::string> items;
  items.reserve(models.size());
  for (const auto& [model, count] : models) items.push_back(fmt::format("{} × {}", count, model));
  return join_some(items, 3);
}

// A page is also written while the run goes on, and stays behind if the run is killed.
std::string stopped_html(const Run& run) {
  if (run.took) return "";
  return R"(<p id="stopped">The run was stopped before its end, unless its job is still going. )"
         "<code>shakedown run --resume DIR</code> goes on with a stopped run.</p>";
}

std::string summary_html(const Run& run, const Judgement& judgement, const std::string& headline) {
  std::vector<std::string> facts;
  if (std::string hardware = hardware_of(run.inventory); !hardware.empty())
    facts.push_back(std::move(hardware));
  if (!run.info.started.empty())
    facts.push_back((run.info.source == Source::imported ? "imported " : "") + run.info.started);
  if (run.took && run.info.source != Source::imported) facts.push_back("took " + format_time(*run.took));
  if (!run.info.joined.empty()) facts.push_back("a sign-off of " + count_of(run.info.joined.size(), "run"));
  if (std::string again = second_judgement_of(run); !again.empty()) facts.push_back(std::move(again));
  const auto figure = [](std::ptrdiff_t count, std::string_view target, std::string_view label) {
    return fmt::format(R"(<a href="#{}"><b>{}</b>{}</a>)", target, count, label);
  };
  const auto failures = std::ranges::count(judgement.findings, Severity::fail, &Finding::severity);
  const std::string scope =
      judgement.scope.empty()
          ? ""
          : fmt::format(R"(<p id="scope"><a href="#not-checked">Scope</a>: {}</p>)", markup(judgement.scope));
  const auto warnings = std::ssize(judgement.findings) - failures;
  return fmt::format(
      R"(<div class="verdict {0}"><span class="seal" aria-hidden="true">{1}</span>)"
      R"(<div><h1><strong id="verdict">{0}</strong> {2}</h1>{3}<p>{4}</p></div><div class="figures">{5}{6}{7}{8}{9}</div></div>)",
      name_of(judgement.verdict), mark_of(judgement.verdict), headline, stopped_html(run) + scope,
      markup(join(facts, " · ")), figure(failures, "findings", failures == 1 ? "failure" : "failures"),
      figure(warnings, "findings", warnings == 1 ? "warning" : "warnings"),
      figure(std::ssize(judgement.checks), "checks", judgement.checks.size() == 1 ? "check" : "checks"),
      figure(std::ranges::count(run.results, Status::measured, &Result::status), "host", "measured"),
      figure(std::ranges::count(run.results, Status::not_run, &Result::status), "unmeasured", "not run"));
}

std::string source_html(Source source) {
  if (source == Source::measured) return "";
  return fmt::format(R"(<span class="source {}">{}</span>)", name_of(source),
                     source == Source::simulated ? "Simulated: no figure here is from real hardware"
                                                 : "Imported from other tools’ logs");
}

// What a vendor needs to find the part.
std::string identity_html(const Run& run, const Finding& finding) {
  if (!finding.hosts.empty())
    return fmt::format(R"(<span class="identity">{}</span>)",
                       markup(printable(reach_of(run.inventory, finding))));
  if (!finding.host) return "";
  const Host& host = run.inventory.hosts[*finding.host];
  std::string html;
  const auto add = [&](std::string_view label, const std::string& value) {
    if (!value.empty()) html += fmt::format("<span>{}<code>{}</code></span>", label, markup(value));
  };
  const auto add_device = [&](const PciDevice& device) {
    add("PCI ", device.pci);
    add("", device.model);
  };
  const auto gpu_index = part_number(finding.part, "gpu");
  if (const Gpu* gpu = gpu_index ? host.find_gpu(*gpu_index) : nullptr) {
    add("serial ", serial_of(*gpu));
    add_device(*gpu);
    add("", gpu->uuid);
  }
  for (const UnseenGpu& gpu : host.unseen_gpus) {
    if (gpu.index == gpu_index) add_device(gpu);
  }
  for (const Nic& nic : host.nics) {
    if (nic.index != part_number(finding.part, "nic")) continue;
    add("", nic.device);
    add("GUID ", text_in(nic.facts, "guid"));
    add_device(nic);
  }
  return html.empty() ? "" : R"(<span class="identity">)" + html + "</span>";
}

std::string gauge_html(const Run& run, const Finding& finding) {
  if (!finding.measured || !finding.expected) return "";
  const double longest = std::max(*finding.measured, *finding.expected);
  if (!std::isfinite(*finding.measured + *finding.expected) || longest <= 0) return "";
  std::string unit = finding.results.empty() ? "" : markup(run.tasks[finding.results.front()].test->unit);
  if (unit == "us") unit = "µs";
  const auto bar = [&](std::string_view label, double value) {
    return fmt::format(
        R"(<span>{0}</span><span><i class="{0}" style="width:{1:.1f}%"></i></span><b>{2} {3}</b>)", label,
        100 * value / longest, format_value(value), unit);
  };
  return R"(<span class="gauge">)" + bar("measured", *finding.measured) + bar("expected", *finding.expected) +
         "</span>";
}

std::string finding_html(const Run& run, const Finding& finding, std::size_t number) {
  std::string kind = name_of(finding.kind);
  std::ranges::replace(kind, '_', ' ');
  return fmt::format(
      R"(<details class="finding {0}" id="finding-{1}"><summary><span class="badge {0}">{2} {0}</span>)"
      R"(<span class="what"><span class="subject"><b>{3}</b> <span>{4}</span></span><span class="message">{5}</span>)"
      R"(<span class="fix"><b>Next step</b> {6}</span>{7}</span><span class="side">{8}<span class="more">Evidence</span></span>)"
      "</summary></details>\n",
      name_of(finding.severity), number, finding.severity == Severity::fail ? "✕" : "▲",
      markup(printable(subject_of(run, finding))), kind, sentence_html(finding.message),
      sentence_html(finding.fix), identity_html(run, finding), gauge_html(run, finding));
}

std::string findings_html(const Run& run, const Judgement& judgement) {
  const std::vector<Finding>& findings = judgement.findings;
  if (findings.empty()) {
    return judgement.verdict == Verdict::pass
               ? R"(<p class="empty">There are no findings.</p>)"
               : R"(<p class="empty">There are no findings, but this is not a pass: <a href="#unmeasured">results are missing</a>.</p>)";
  }
  std::string html;
  std::size_t written = 0;
  for (; written < findings.size() && html.size() < findings_budget; ++written) {
    if (written == findings_shown_at_first) {
      html += fmt::format(R"(<details class="rest"><summary>{} more</summary>)", findings.size() - written);
    }
    html += finding_html(run, findings[written], written + 1);
  }
  if (written < findings.size()) {
    html +=
        fmt::format(R"(<p class="empty">The other {} are in report.json.</p>)", findings.size() - written);
  }
  return html + (written > findings_shown_at_first ? "</details>" : "");
}

// An import's command names every log.
std::string command_html(const std::string& command) {
  if (command.empty()) return "";
  std::string whole = fmt::format("<pre>{}</pre>", markup(command));
  if (command.size() <= longest_open_command) return whole;
  return fmt::format(
      R"(<details class="command"><summary><code>{} …</code> Show the whole command</summary>{}</details>)",
      markup(command.substr(0, std::min(command.rfind(' ', 160), std::size_t{160}))), whole);
}

std::string run_html(const Run& run) {
  std::string html = command_html(run.info.command) + "<dl>";
  const auto add = [&](std::string_view name, std::string_view value) {
    html += fmt::format("<dt>{}</dt><dd>{}</dd>", markup(name), markup(value));
  };
  add("source", name_of(run.info.source));
  add("started", run.info.started);
  if (!run.info.judged_again_by.empty()) add("judged again by", run.info.judged_again_by);
  for (const Origin& origin : run.info.joined)
    add("joins", fmt::format("{}: {}. {}", origin.name, summary_of(origin), origin.command));
  for (const auto& [name, version] : run.info.versions) add(name, version);
  std::map<std::string, std::map<std::string, std::vector<std::string>>> hosts_by_version;
  for (const Host& host : run.inventory.hosts) {
    for (const auto& [name, version] : host.versions) hosts_by_version[name][version].push_back(host.name);
  }
  for (const auto& [name, versions] : hosts_by_version) {
    for (const auto& [version, hosts] : versions) {
      add(name,
          fmt::format("{} (on {})", version,
                      hosts.size() > 1 && hosts.size() == run.inventory.hosts.size() ? "every host"
                                                                                     : join_some(hosts)));
    }
  }
  std::map<std::string, std::size_t> ranks_by_setting;
  for (const Rank& rank : run.inventory.ranks) {
    for (const auto& [name, value] : rank.settings) ++ranks_by_setting[fmt::format("{}={}", name, value)];
  }
  for (const auto& [setting, ranks] : ranks_by_setting)
    add("setting", fmt::format("{} (on {})", setting, count_of(ranks, "rank")));
  html += "</dl>";
  if (!run.info.expectations.empty()) {
    html += fmt::format("<details><summary>Expectations</summary><pre>{}</pre></details>",
                        markup(run.info.expectations.text()));
  }
  return html;
}

void write_page(std::ostream& out, const Run& run, const Judgement& judgement, const OneHost* one_host) {
  const std::string headline =
      one_host != nullptr ? markup(printable(run.inventory.hosts.front().name)) : headline_of(judgement);
  const char* about_one_host =
      R"(<p class="note" id="one-host">This page is about one host of a run. Of the other hosts it has only the )"
      "medians of their results. Its checks are each result's tightest, and the exact checks in which this "
      "host was the worst.</p>";
  std::map<std::string_view, std::string> slots{
      {"title", fmt::format("{} {}: {} ({})", mark_of(judgement.verdict), name_of(judgement.verdict),
                            headline, name_of(run.info.source))},
      {"style", assets::style},
      {"script", assets::script},
      {"source", source_html(run.info.source)},
      {"summary", summary_html(run, judgement, headline) + (one_host != nullptr ? about_one_host : "")},
      {"findings", findings_html(run, judgement)},
      {"checks", checks_html(judgement)},
      {"not_checked", not_checked_html(judgement)},
      {"xids", xids_html(run)},
      {"run", run_html(run)}};
  Bytes room = page_budget;
  for (const auto& [name, html] : slots) room -= std::min(room, html.size());
  slots["data"] = page_data(run, judgement, one_host, room);

  std::string_view page = assets::page;
  for (auto open = page.find("{{"); open != std::string_view::npos; open = page.find("{{")) {
    const auto close = page.find("}}", open);
    out << page.substr(0, open) << slots.at(page.substr(open + 2, close - open - 2));
    page.remove_prefix(close + 2);
  }
  out << page;
}

}  // namespace

void write_html(std::ostream& out, const Run& run, const Judgement& judgement) {
  write_page(out, run, judgement, nullptr);
}

void write_host_html(std::ostream& out, const Run& run, const Judgement& judgement, const std::string& name) {
  const OneHost one_host = extract_host(run, judgement, name);
  write_page(out, one_host.run, one_host.judgement, &one_host);
}

}  // namespace shakedown::report
