#include "report/drain.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <map>
#include <string>
#include <vector>

#include "model/host_names.hpp"
#include "model/names.hpp"
#include "report/exports_common.hpp"
#include "report/parts.hpp"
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

std::string shorten(std::string text, std::size_t longest = longest_reason) {
  if (text.size() <= longest) return text;
  text.resize(std::min(text.rfind(' ', longest), longest));
  return text + "...";
}

std::string summary_of(const Finding& finding, std::size_t longest = longest_reason) {
  return shorten(printable(fmt::format("{}{}{}: {}", finding.part, finding.part.empty() ? "" : " ",
                                       name_of(finding.kind), finding.message)),
                 longest);
}

// Slurm keeps one reason for a node, so its faults share that, and each is given whole in a comment.
void write_host(std::ostream& out, const Run& run, const Host& host,
                const std::vector<const Finding*>& faults) {
  constexpr std::size_t shortest_share = 48;
  std::vector<std::string> summaries;
  for (const Finding* fault : faults) {
    const std::string part = describe_part(*fault, run.inventory);
    out << fmt::format("# {} [{}]: {}{}\n", named_place_of(*fault, run.inventory), name_of(fault->kind),
                       printable(fault->message), part.empty() ? "" : "; part: " + part);
    summaries.push_back(summary_of(*fault, std::max(longest_reason / faults.size(), shortest_share)));
  }
  const std::string name = node_name(host);
  if (name.empty()) {
    out << "# Drain by hand, since Slurm would misread the name: " << printable(host.name) << '\n';
    return;
  }
  const char* source = run.info.source == Source::simulated ? " (simulated)" : "";
  out << fmt::format("scontrol update NodeName={} State=DRAIN Reason={}\n", name,
                     shell_word(fmt::format("shakedown{}: {}", source, join(summaries, " | "))));
}

}  // namespace

void write_drain(std::ostream& out, const Run& run, const Judgement& judgement) {
  if (const std::string again = second_judgement_of(run); !again.empty())
    out << "# " << printable(again) << '\n';
  out << fmt::format("# Shakedown, {} {}: {}\n", name_of(run.info.source), printable(run.info.started),
                     name_of(judgement.verdict));
  std::map<std::size_t, std::vector<const Finding*>> faults_by_host;
  for (const Finding& finding : judgement.findings) {
    if (finding.severity != Severity::fail) continue;
    if (finding.host && !finding.peer) {
      faults_by_host[*finding.host].push_back(&finding);
      continue;
    }
    out << fmt::format("# No host to drain: {}, {}\n", place_of(finding, run.inventory), summary_of(finding));
    if (!finding.hosts.empty()) out << "#   It " << printable(reach_of(run.inventory, finding)) << '\n';
  }
  for (const auto& [host, faults] : faults_by_host) write_host(out, run, run.inventory.hosts[host], faults);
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
