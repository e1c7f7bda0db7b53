#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "model/names.hpp"
#include "report/compare.hpp"

namespace shakedown::report {
namespace {

void write_section(std::ostream& out, std::string_view title, std::size_t count,
                   const std::vector<std::string>& lines) {
  constexpr std::size_t most_lines = 400;
  if (lines.empty()) return;
  out << fmt::format("\n{} ({})\n", title, count);
  for (std::size_t index = 0; index < std::min(lines.size(), most_lines); ++index)
    out << "  " << printable(lines[index]) << '\n';
  if (lines.size() > most_lines)
    out << fmt::format("  and {} more\n", count_of(lines.size() - most_lines, "line"));
}

void write_list(std::ostream& out, std::string_view title, const std::vector<std::string>& lines) {
  write_section(out, title, lines.size(), lines);
}

// One bad part slows dozens of results, which must not push other hosts off the list.
std::vector<std::string> lines_of(const std::vector<SpeedChange>& changes, bool judged) {
  constexpr std::size_t most_for_one_place = 8;
  std::vector<std::string> places;
  std::map<std::string, std::vector<const SpeedChange*>> by_place;
  std::size_t width = 0;
  for (const SpeedChange& change : changes) {
    if (change.judged != judged) continue;
    std::vector<const SpeedChange*>& here = by_place[change.where];
    if (here.empty()) places.push_back(change.where);
    here.push_back(&change);
    if (here.size() <= most_for_one_place)
      width = std::max(width, change.where.size() + change.test.size() + 2);
  }
  std::vector<std::string> lines;
  for (const std::string& place : places) {
    const std::vector<const SpeedChange*>& here = by_place[place];
    for (std::size_t index = 0; index < std::min(here.size(), most_for_one_place); ++index) {
      const SpeedChange& change = *here[index];
      lines.push_back(fmt::format(
          "{:<{}}  {:>7} -> {:>7} {}  {} (limit {:.0f}%)", place + ": " + change.test, width,
          format_value(change.before), format_value(change.after), change.unit,
          std::isfinite(change.gain) ? fmt::format("{:+.1f}%", 100 * change.gain) : "from nothing",
          100 * change.limit));
    }
    if (here.size() > most_for_one_place)
      lines.push_back(fmt::format("{}: and {} more", place, here.size() - most_for_one_place));
  }
  return lines;
}

void write_changes(std::ostream& out, std::string_view title, const std::vector<SpeedChange>& changes,
                   bool judged) {
  const auto count = static_cast<std::size_t>(std::ranges::count(changes, judged, &SpeedChange::judged));
  write_section(out, title, count, lines_of(changes, judged));
}

std::string summary_of(const JudgedRun& judged) {
  const Run& run = judged.run;
  const std::string& scope = judged.judgement.scope;
  return printable(fmt::format("{}, {}, {}, {}{}", name_of(judged.judgement.verdict),
                               count_of(run.inventory.hosts.size(), "host"), name_of(run.info.source),
                               run.info.started, scope.empty() ? "" : "; " + scope));
}

std::string conclusion_of(const Comparison& comparison) {
  const auto slower =
      static_cast<std::size_t>(std::ranges::count(comparison.slower, true, &SpeedChange::judged));
  const std::string compared = count_of(comparison.compared, "result");
  if (comparison.verdict() == Verdict::fail) {
    return fmt::format("REGRESSION: {} of {} slower, {} no longer working, {}", slower, compared,
                       comparison.newly_failed, count_of(comparison.new_failures.size(), "new failure"));
  }
  if (comparison.compared == 0) return "INCOMPLETE: the runs have no measured result in common";
  if (comparison.newly_not_run > 0) {
    return fmt::format("INCOMPLETE: no regression in {}, but the new run did not measure {}", compared,
                       comparison.newly_not_run);
  }
  return fmt::format("NO REGRESSION in {}", compared);
}

}  // namespace

void write_comparison(std::ostream& out, const JudgedRun& before, const JudgedRun& after,
                      const Comparison& comparison) {
  out << "old: " << summary_of(before) << "\nnew: " << summary_of(after) << '\n';
  write_list(out, "New failures", comparison.new_failures);
  write_list(out, "New warnings", comparison.new_warnings);
  write_list(out, "Cleared findings", comparison.cleared);
  write_list(out, "Findings that remain", comparison.remaining);
  write_list(out, "Old findings that were not checked again", comparison.not_rechecked);
  write_changes(out, "Slower", comparison.slower, true);
  write_changes(out, "Faster", comparison.faster, true);
  write_changes(out, "Slower, but not judged", comparison.slower, false);
  write_changes(out, "Faster, but not judged", comparison.faster, false);
  write_list(out, "Parts", comparison.parts);
  write_list(out, "Versions", comparison.versions);
  write_list(out, "Missing from the new run", comparison.only_old);
  write_list(out, "Missing from the old run", comparison.only_new);
  write_list(out, "Not comparable", comparison.not_comparable);
  out << '\n' << conclusion_of(comparison) << '\n';
}

}  // namespace shakedown::report
