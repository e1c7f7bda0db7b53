#include "report/text_checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <sstream>
#include <string>
#include <tuple>
#include <utility>

#include "core/text.hpp"
#include "report/checks.hpp"
#include "report/text_layout.hpp"

namespace shakedown::report {
namespace {

// Imported logs can hold any number of metrics.
constexpr std::size_t most_rows = 200;

using Rows = std::vector<std::vector<std::string>>;

constexpr std::array outcome_words{"ok", "WARN", "FAIL"};

// Failures come last, near the findings and the verdict. Returns how many rows were beyond `most`, which has
// a number for each outcome.
std::size_t write_check_rows(std::ostream& out, std::vector<CheckRow> shown,
                             const std::map<const Check*, std::size_t>& others,
                             std::array<std::size_t, outcome_words.size()> most) {
  std::size_t left_out = 0;
  // The first column is as wide as "FAIL" in any case, to line up with the row of the exact checks.
  Rows rows{{"    ", "check", "limit", "worst", "margin", "where", "source of the limit"}};
  std::ranges::stable_sort(shown, {}, [](const CheckRow& row) { return row.check->outcome; });
  for (const CheckRow& row : shown) {
    const Check& check = *row.check;
    const auto outcome = static_cast<std::size_t>(check.outcome);
    if (most.at(outcome) == 0) {
      ++left_out;
      continue;
    }
    --most.at(outcome);
    CheckCells cells = cells_of(row);
    if (const auto more = others.find(&check); more != others.end() && more->second > 0)
      cells.name += fmt::format(" (+{})", more->second);
    const bool is_everywhere = check.where.empty() && check.outcome == Outcome::pass && check.count > 1;
    rows.push_back({outcome_words.at(outcome), cells.name, cells.limit, cells.worst, cells.margin,
                    is_everywhere ? fmt::format("all {}", check.count) : check.where, cells.source});
  }
  if (rows.size() > 1) write_columns(out, std::move(rows), "llrrrll");
  return left_out;
}

// "copy" for the metric "copy/cpu_to_gpu/dma/local". A name in words stands for itself.
std::string suite_of(const std::string& name) { return name.substr(0, name.find('/')); }

// The metrics of one suite become "12 kinds of copy test".
std::vector<std::string> fold_metrics(const std::vector<std::string>& items) {
  std::map<std::string, std::size_t> counts;
  for (const std::string& item : items) ++counts[suite_of(item)];
  std::vector<std::string> folded;
  for (const std::string& item : items) {
    std::size_t& count = counts[suite_of(item)];
    if (count > 2) {
      folded.push_back(fmt::format("{} kinds of {} test", std::exchange(count, 0), suite_of(item)));
    } else if (count > 0) {
      folded.push_back(item);
    }
  }
  return folded;
}

std::vector<Omission> folded_by_reason(const std::vector<NotChecked>& not_checked) {
  std::vector<Omission> omissions = by_reason(not_checked);
  for (Omission& omission : omissions) omission.items = fold_metrics(omission.items);
  return omissions;
}

void write_omissions(std::ostream& out, const std::vector<Omission>& omissions) {
  for (std::size_t at = 0; at < std::min(omissions.size(), most_rows); ++at)
    write_wrapped(out, omissions[at].reason, omissions[at].items);
  if (omissions.size() > most_rows)
    out << fmt::format("  and {} more; the JSON lists them\n", omissions.size() - most_rows);
}

}  // namespace

void write_checks(std::ostream& out, const std::vector<Check>& checks) {
  if (checks.empty()) return;
  std::vector<CheckRow> telling = telling_checks(checks);
  const bool is_whole = telling.size() == checks.size() && checks.size() <= most_rows;
  out << fmt::format("Checks: {}.{}\n", tally_of(checks),
                     is_whole ? "" : " Each metric shows its tightest; --format checks-csv lists them all.");
  const std::size_t left_out =
      write_check_rows(out, std::move(telling), {}, {most_rows, most_rows, most_rows});
  if (left_out > 0) out << fmt::format("  and {}\n", count_of(left_out, "more row"));
  out << '\n';
}

void write_brief_checks(std::ostream& out, const std::vector<Check>& checks) {
  if (checks.empty()) return;
  std::vector<std::string> exact_passes;
  std::map<std::tuple<std::string, Outcome, Against>, std::size_t> numbers;
  std::vector<std::vector<const Check*>> groups;
  for (const Check& check : checks) {
    const bool passes = check.outcome == Outcome::pass;
    if (passes && check.against == Against::exact) {
      exact_passes.push_back(check.name);
      continue;
    }
    // The order's floors keep a row of their own, since they are what a delivery is accepted on.
    const Against against = passes && check.against != Against::floor ? Against::peers : check.against;
    const auto [number, is_new] =
        numbers.try_emplace({suite_of(check.name), check.outcome, against}, groups.size());
    if (is_new) groups.emplace_back();
    groups[number->second].push_back(&check);
  }
  std::vector<CheckRow> shown;
  std::map<const Check*, std::size_t> others;
  for (const std::vector<const Check*>& group : groups) {
    // One that can fail says more than one that only warns.
    const Check* tightest = *std::ranges::min_element(group, [](const Check* one, const Check* other) {
      return one->only_warns != other->only_warns ? other->only_warns : is_tighter(*one, *other);
    });
    shown.push_back({tightest});
    others[tightest] = group.size() - 1;
  }
  const bool is_whole = groups.size() + exact_passes.size() == checks.size();
  out << fmt::format("Checks: {}.{}\n", tally_of(checks),
                     is_whole ? "" : " A row shows its suite's tightest, and (+N) counts the rest.");
  constexpr std::size_t most_passes = 18;
  constexpr std::size_t most_warnings = 5;
  std::ostringstream table;
  const std::size_t left_out =
      write_check_rows(table, std::move(shown), others, {most_passes, most_warnings, most_rows});
  // The exact checks come first under the table's heading.
  const std::string rows = table.str();
  const std::size_t heading = rows.empty() ? 0 : rows.find('\n') + 1;
  out << rows.substr(0, heading);
  if (!exact_passes.empty())
    write_one_line(out, fmt::format("ok    {}", count_of(exact_passes.size(), "exact check")), exact_passes);
  out << rows.substr(heading);
  if (left_out > 0) out << fmt::format("  and {}\n", count_of(left_out, "more row"));
  out << '\n';
}

void write_planned_checks(std::ostream& out, const std::vector<Check>& checks) {
  if (checks.empty()) return;
  Rows rows{{"check", "limit", "source of the limit"}};
  std::vector<NotChecked> without_figure;
  for (const CheckRow& row : distinct_standards(checks)) {
    const CheckCells cells = cells_of(row);
    if (cells.limit.empty()) {
      without_figure.push_back({cells.name, cells.source});
    } else {
      rows.push_back({cells.name, cells.limit, cells.source});
    }
  }
  out << fmt::format("Checks: {}\n", checks.size());
  if (rows.size() > 1) {
    write_columns(out, std::move(rows), "lrl");
    if (!without_figure.empty()) out << '\n';
  }
  write_omissions(out, by_reason(without_figure));
  out << '\n';
}

void write_planned_omissions(std::ostream& out, const std::vector<NotChecked>& not_checked) {
  if (not_checked.empty()) return;
  out << "Will not be checked\n";
  write_omissions(out, by_reason(not_checked));
  out << '\n';
}

void write_not_checked(std::ostream& out, const std::vector<NotChecked>& not_checked) {
  if (not_checked.empty()) return;
  out << "Not checked\n";
  write_omissions(out, folded_by_reason(not_checked));
  out << '\n';
}

void write_brief_not_checked(std::ostream& out, const std::vector<NotChecked>& not_checked) {
  if (not_checked.empty()) return;
  constexpr std::size_t most_lines = 16;
  const std::vector<Omission> omissions = folded_by_reason(not_checked);
  std::ostringstream whole;
  write_omissions(whole, omissions);
  out << "Not checked\n";
  if (lines_in(whole.str()) <= most_lines) {
    out << whole.str() << '\n';
    return;
  }
  std::vector<std::string> rest;
  for (std::size_t at = 0; at < omissions.size(); ++at) {
    const std::vector<std::string>& items = omissions[at].items;
    if (at + 1 < most_lines) {
      write_one_line(out, omissions[at].reason, items);
    } else {
      rest.insert(rest.end(), items.begin(), items.end());
    }
  }
  if (!rest.empty()) write_one_line(out, "for other reasons", rest);
  out << '\n';
}

}  // namespace shakedown::report
