#include "report/text_findings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <string_view>

#include "core/text.hpp"
#include "model/names.hpp"
#include "report/exports_common.hpp"
#include "report/parts.hpp"
#include "report/repeat.hpp"
#include "report/text.hpp"
#include "report/text_layout.hpp"

namespace shakedown::report {
namespace {

constexpr std::size_t most_places = 8;

std::string entry_of(const Run& run, const Finding& finding) {
  std::string entry =
      fmt::format("{} {} [{}]: {}\n", finding.severity == Severity::fail ? "FAIL" : "WARN",
                  named_place_of(finding, run.inventory), name_of(finding.kind), printable(finding.message));
  const auto add = [&](const std::string& line) { entry += "     " + printable(line) + '\n'; };
  if (!finding.hosts.empty()) add(reach_of(run.inventory, finding));
  if (const std::string part = describe_part(finding, run.inventory); !part.empty()) add("part: " + part);
  if (const auto repeat = repeat_of(run, finding))
    add(fmt::format("repeat on {}: {}", repeat->where, repeat->command));
  add("next: " + finding.fix);
  return entry;
}

bool fits(const Run& run, const Findings& findings, std::size_t room) {
  std::size_t lines = 0;
  return std::ranges::all_of(
      findings, [&](const Finding* finding) { return (lines += lines_in(entry_of(run, *finding))) <= room; });
}

// Groups keep the judge's order.
std::vector<Findings> by_advice(const Findings& findings) {
  std::map<std::pair<Kind, std::string_view>, std::size_t> numbers;
  std::vector<Findings> groups;
  for (const Finding* finding : findings) {
    const auto [number, is_new] = numbers.try_emplace({finding->kind, finding->fix}, groups.size());
    if (is_new) groups.emplace_back();
    groups[number->second].push_back(finding);
  }
  return groups;
}

std::string list_places(const Run& run, const Findings& findings) {
  std::set<std::string> seen;
  std::vector<std::string> places;
  for (const Finding* finding : findings) {
    std::string place = place_of(*finding, run.inventory);
    if (seen.insert(place).second) places.push_back(std::move(place));
  }
  return join_some(places, most_places);
}

}  // namespace

void write_findings(std::ostream& out, const Run& run, const Findings& findings) {
  for (const Finding* finding : findings) out << entry_of(run, *finding);
}

void write_findings_within(std::ostream& out, const Run& run, const Findings& findings, std::size_t room) {
  if (fits(run, findings, room)) return write_findings(out, run, findings);
  const bool fails = findings.front()->severity == Severity::fail;
  const char* word = fails ? "FAIL" : "WARN";
  constexpr std::size_t closing_lines = 2;
  std::size_t lines = closing_lines;
  Findings left;
  for (const Findings& group : by_advice(findings)) {
    std::string entry = entry_of(run, *group.front());
    if (group.size() > 1)
      entry += fmt::format("     {} more with the same advice: {}\n", group.size() - 1,
                           list_places(run, {group.begin() + 1, group.end()}));
    // The first is shown however little room there is.
    if (lines > closing_lines && lines + lines_in(entry) > room) {
      left.insert(left.end(), group.begin(), group.end());
      continue;
    }
    lines += lines_in(entry);
    out << entry;
  }
  if (!left.empty())
    out << fmt::format("{} {} of other kinds: {}\n", word, left.size(), list_places(run, left));
  if (findings.size() > 1)
    out << fmt::format(
        "`shakedown report DIR --format {}` lists all {}, and `--host NAME` those of one host.\n",
        fails ? "drain" : "json", count_of(findings.size(), fails ? "failure" : "warning"));
}

}  // namespace shakedown::report
