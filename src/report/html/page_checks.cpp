#include "report/html/page_checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "model/names.hpp"
#include "report/checks.hpp"
#include "report/exports_common.hpp"
#include "report/html/prose.hpp"

namespace shakedown::report {
namespace {

constexpr std::size_t rows_shown_at_first = 8;
// These keep the page small enough to mail, whatever was imported.
constexpr Bytes table_budget = 300'000;
constexpr std::size_t most_items = 200;

std::string row_html(const CheckRow& row) {
  constexpr std::array marks{"✓", "▲", "✕"};
  const Check& check = *row.check;
  const CheckCells cells = cells_of(row);
  return fmt::format(
      R"(<tr><td class="tight"><span class="badge {0}">{1} {0}</span></td><td class="names">{2}</td>)"
      R"(<td class="number">{3}</td><td class="number">{4}</td><td class="number">{5}</td><td class="place">{6}</td>)"
      R"(<td class="number">{7}</td><td class="names">{8}</td></tr>)"
      "\n",
      name_of(check.outcome), marks.at(static_cast<std::size_t>(check.outcome)), markup(cells.name),
      markup(cells.limit), markup(cells.worst), cells.margin, markup(check.where), check.count,
      markup(cells.source));
}

std::string rest_html(std::size_t count) {
  return count == 0 ? "" : fmt::format(R"(<p class="note">The other {} are in report.json.</p>)", count);
}

std::string table_html(const std::vector<CheckRow>& rows) {
  std::string html =
      R"(<div class="scroll"><table class="list"><thead><tr><th>Outcome</th><th>Check</th><th class="number">Limit</th>)"
      R"(<th class="number">Worst</th><th class="number">Margin</th><th>Worst at</th><th class="number">Count</th>)"
      "<th>Source of the limit</th></tr></thead><tbody>\n";
  std::size_t written = 0;
  for (; written < rows.size() && html.size() < table_budget; ++written) html += row_html(rows[written]);
  return html + "</tbody></table></div>" + rest_html(rows.size() - written);
}

}  // namespace

std::string checks_html(const Judgement& judgement) {
  const std::vector<Check>& checks = judgement.checks;
  if (checks.empty()) return R"(<p class="empty">Nothing was checked.</p>)";
  std::vector<CheckRow> first = telling_checks(checks);
  std::ranges::stable_sort(
      first, [](const CheckRow& one, const CheckRow& other) { return is_tighter(*one.check, *other.check); });
  // An exact check that passes has no margin to spare by design, which is no news.
  std::ranges::stable_partition(first, [](const CheckRow& row) {
    return row.check->outcome != Outcome::pass || row.check->against != Against::exact;
  });
  while (first.size() > rows_shown_at_first && first.back().check->outcome == Outcome::pass) first.pop_back();

  std::string html = fmt::format(R"(<div class="card"><h3>{}<small>the tightest first</small></h3>{})",
                                 tally_of(checks), table_html(first));
  if (first.size() < checks.size()) {
    std::vector<CheckRow> all;
    all.reserve(checks.size());
    for (const Check& check : checks) all.push_back({&check});
    html += fmt::format(R"(<details class="rest"><summary>All {} checks</summary>{}</details>)",
                        checks.size(), table_html(all));
  }
  return html + "</div>";
}

std::string not_checked_html(const Judgement& judgement) {
  const std::vector<Omission> omissions = by_reason(judgement.not_checked);
  if (omissions.empty()) return R"(<p class="empty">Nothing is listed as not checked.</p>)";
  std::string html =
      R"(<div class="card"><div class="scroll"><table class="list"><thead><tr><th>Why</th><th>What</th></tr></thead><tbody>)";
  std::size_t written = 0;
  for (; written < omissions.size() && html.size() < table_budget; ++written) {
    html += fmt::format(R"(<tr><td class="reason">{}</td><td>{}</td></tr>)",
                        sentence_html(omissions[written].reason),
                        markup(join_some(omissions[written].items, most_items)));
  }
  return html + "</tbody></table></div>" + rest_html(omissions.size() - written) + "</div>";
}

}  // namespace shakedown::report
