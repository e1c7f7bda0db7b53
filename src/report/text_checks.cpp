#include "report/text_checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/text.hpp"
#include "report/checks.hpp"
#include "report/text_layout.hpp"

namespace shakedown::report {
namespace {

// Imported logs can hold any number of metrics.
constexpr std::size_t most_rows = 200;

using Rows = std::vector<std::vector<std::string>>;

void write_omissions(std::ostream& out, const std::vector<Omission>& omissions) {
  for (std::size_t at = 0; at < std::min(omissions.size(), most_rows); ++at)
    write_wrapped(out, omissions[at].reason, omissions[at].items);
  if (omissions.size() > most_rows)
    out << fmt::format("  and {} more; the JSON lists them\n", omissions.size() - most_rows);
}

}  // namespace

void write_checks(std::ostream& out, const std::vector<Check>& checks) {
  if (checks.empty()) return;
  constexpr std::array words{"ok", "WARN", "FAIL"};
  std::array<std::size_t, words.size()> counts{};
  std::size_t left_out = 0;
  Rows rows{{"", "check", "limit", "worst", "margin", "where", "source of the limit"}};
  // Failures come last, near the findings and the verdict.
  std::vector<CheckRow> telling = telling_checks(checks);
  std::ranges::stable_sort(telling, {}, [](const CheckRow& row) { return row.check->outcome; });
  for (const CheckRow& row : telling) {
    const Check& check = *row.check;
    const auto outcome = static_cast<std::size_t>(check.outcome);
    if (++counts.at(outcome) > most_rows) {
      ++left_out;
      continue;
    }
    const CheckCells cells = cells_of(row);
    const bool is_everywhere = check.where.empty() && check.outcome == Outcome::pass && check.count > 1;
    rows.push_back({words.at(outcome), cells.name, cells.limit, cells.worst, cells.margin,
                    is_everywhere ? fmt::format("all {}", check.count) : check.where, cells.source});
  }
  const bool is_whole = rows.size() - 1 == checks.size();
  out << fmt::format("Checks: {}.{}\n", tally_of(checks),
                     is_whole ? "" : " Each metric shows its tightest; --format checks-csv lists them all.");
  write_columns(out, std::move(rows), "llrrrll");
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

void write_not_checked(std::ostream& out, std::string_view title,
                       const std::vector<NotChecked>& not_checked) {
  if (not_checked.empty()) return;
  out << title << '\n';
  write_omissions(out, by_reason(not_checked));
  out << '\n';
}

}  // namespace shakedown::report
