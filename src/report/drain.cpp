#include "report/drain.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>

#include "model/host_names.hpp"
#include "model/names.hpp"
#include "report/exports_common.hpp"
#include "report/text.hpp"

namespace shakedown::report {
namespace {

constexpr std::size_t longest_reason = 200;

// Slurm would read commas and brackets as a list of nodes, and ALL as every node.
bool is_one_node_name(const std::string& name) {
  const auto is_plain = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '-' || letter == '_' ||
           letter == '.';
  };
  return !name.empty() && lower_case(name) != "all" && std::all_of(name.begin(), name.end(), is_plain);
}

// Empty if Slurm would misread it.
std::string node_name(const Host& host) {
  if (!host.slurm_node.empty()) return is_one_node_name(host.slurm_node) ? host.slurm_node : "";
  return is_one_node_name(host.name) && is_one_node_name(short_host_name(host.name))
             ? short_host_name(host.name)
             : "";
}

std::string shorten(std::string text) {
  if (text.size() <= longest_reason) return text;
  text.resize(std::min(text.rfind(' ', longest_reason), longest_reason));
  return text + "...";
}

std::string summary_of(const Finding& finding) {
  return shorten(printable(fmt::format("{}{}{}: {}", finding.part, finding.part.empty() ? "" : " ",
                                       name_of(finding.kind), finding.message)));
}

}  // namespace

void write_drain(std::ostream& out, const Run& run, const Judgement& judgement) {
  const bool simulated = run.info.source == Source::simulated;
  if (const std::string again = second_judgement_of(run); !again.empty())
    out << "# " << printable(again) << '\n';
  out << fmt::format("# Shakedown, {} {}: {}\n", name_of(run.info.source), printable(run.info.started),
                     name_of(judgement.verdict));
  std::vector<bool> drained(judgement.hosts.size());
  for (const Finding& finding : judgement.findings) {
    if (finding.severity != Severity::fail) continue;
    const bool is_a_hosts = finding.host && !finding.peer;
    if (is_a_hosts && drained[*finding.host]) continue;
    const std::string name = is_a_hosts ? node_name(run.inventory.hosts[*finding.host]) : "";
    if (name.empty()) {
      out << fmt::format(
          "# {} {}, {}\n",
          is_a_hosts ? "Drain by hand, since Slurm would misread the name:" : "No host to drain:",
          place_of(finding, run.inventory), summary_of(finding));
      if (!finding.hosts.empty()) out << "#   It " << printable(reach_of(run.inventory, finding)) << '\n';
      continue;
    }
    drained[*finding.host] = true;
    out << fmt::format(
        "scontrol update NodeName={} State=DRAIN Reason={}\n", name,
        shell_word(fmt::format("shakedown{}: {}", simulated ? " (simulated)" : "", summary_of(finding))));
  }
  for (std::size_t host = 0; host < judgement.hosts.size(); ++host) {
    if (judgement.hosts[host] == Verdict::incomplete)
      out << "# Not fully measured: " << printable(run.inventory.hosts[host].name) << '\n';
  }
}

void write_reason(std::ostream& out, const Run& run, const Judgement& judgement) {
  out << "shakedown" << (run.info.source == Source::simulated ? " (simulated)" : "") << ": "
      << name_of(judgement.verdict);
  const auto unmeasured = std::find_if(run.results.begin(), run.results.end(),
                                       [](const Result& result) { return result.status == Status::not_run; });
  if (judgement.verdict == Verdict::incomplete && unmeasured != run.results.end()) {
    out << ": " << shorten(printable(unmeasured->reason));
  } else if (judgement.verdict != Verdict::pass && !judgement.findings.empty()) {
    const Finding& first = judgement.findings.front();
    out << ": ";
    if (first.component) out << place_of(first, run.inventory) << ' ';
    if (first.host && judgement.hosts.size() > 1)
      out << printable(run.inventory.hosts[*first.host].name) << ' ';
    out << summary_of(first);
  }
  out << '\n';
}

}  // namespace shakedown::report
