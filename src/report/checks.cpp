#include "report/checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <set>

#include "model/names.hpp"
#include "report/text_layout.hpp"

namespace shakedown::report {
namespace {

using Group = std::vector<const Check*>;

// Groups keep the judge's order.
template <typename KeyOf>
std::vector<Group> group_by(const Group& checks, KeyOf key_of) {
  std::map<decltype(key_of(Check{})), std::size_t> numbers;
  std::vector<Group> groups;
  for (const Check* check : checks) {
    const auto [number, is_new] = numbers.try_emplace(key_of(*check), groups.size());
    if (is_new) groups.emplace_back();
    groups[number->second].push_back(check);
  }
  return groups;
}

std::vector<Group> by_name(const std::vector<Check>& checks) {
  Group all;
  all.reserve(checks.size());
  for (const Check& check : checks) all.push_back(&check);
  return group_by(all, [](const Check& check) { return check.name; });
}

std::vector<Group> by_standard(const Group& checks) {
  return group_by(checks, [](const Check& check) { return std::pair{check.against, check.outcome}; });
}

const Check* tightest_in(const Group& checks) {
  return *std::ranges::min_element(
      checks, [](const Check* one, const Check* other) { return is_tighter(*one, *other); });
}

// Unlike hardware has a check each at one size, and all of them are kept.
void add_at_size(std::vector<CheckRow>& rows, const Group& sweep, Bytes shown) {
  std::set<Bytes> sizes;
  for (const Check* check : sweep) sizes.insert(check->bytes);
  for (const Check* check : sweep) {
    if (check->bytes == shown) rows.push_back({check, sizes.size() - 1});
  }
}

std::string quantity(const std::optional<double>& value, const std::string& unit) {
  if (!value) return "";
  return format_figure(*value) + (unit.empty() ? "" : " " + unit);
}

std::string percentage(const std::optional<double>& share) {
  if (!share || !std::isfinite(*share)) return "";
  return fmt::format("{:+.{}f}%", 100 * *share, std::abs(*share) < 1 ? 1 : 0);
}

}  // namespace

const TightestCheck* tightest_of(const Judgement& judgement, std::size_t result) {
  if (result >= judgement.tightest.size() || judgement.tightest[result].check < 0) return nullptr;
  return &judgement.tightest[result];
}

bool is_tighter(const Check& one, const Check& other) {
  if (one.outcome != other.outcome) return one.outcome > other.outcome;
  const auto room = [](const Check& check) {
    return check.margin && !std::isnan(*check.margin) ? *check.margin
                                                      : std::numeric_limits<double>::infinity();
  };
  return room(one) < room(other);
}

std::vector<CheckRow> telling_checks(const std::vector<Check>& checks) {
  std::vector<CheckRow> rows;
  for (const Group& metric : by_name(checks)) {
    if (const Check* tightest = tightest_in(metric); tightest->outcome == Outcome::pass) {
      rows.push_back({tightest});
      continue;
    }
    for (const Group& sweep : by_standard(metric)) {
      if (sweep.front()->outcome != Outcome::pass) add_at_size(rows, sweep, tightest_in(sweep)->bytes);
    }
  }
  return rows;
}

std::vector<CheckRow> distinct_standards(const std::vector<Check>& checks) {
  std::vector<CheckRow> rows;
  for (const Group& metric : by_name(checks)) {
    for (const Group& sweep : group_by(metric, [](const Check& check) { return check.against; }))
      add_at_size(rows, sweep, std::ranges::max(sweep, {}, &Check::bytes)->bytes);
  }
  return rows;
}

std::vector<Omission> by_reason(const std::vector<NotChecked>& not_checked) {
  std::map<std::string_view, std::size_t> numbers;
  std::vector<Omission> omissions;
  for (const NotChecked& entry : not_checked) {
    const auto [number, is_new] = numbers.try_emplace(entry.reason, omissions.size());
    if (is_new) omissions.push_back({entry.reason});
    omissions[number->second].items.push_back(entry.what);
  }
  return omissions;
}

std::string tally_of(const std::vector<Check>& checks) {
  std::vector<std::string> counts;
  for (const Outcome outcome : {Outcome::pass, Outcome::warn, Outcome::fail}) {
    const auto count = std::ranges::count(checks, outcome, &Check::outcome);
    if (count > 0) counts.push_back(fmt::format("{} {}ed", count, name_of(outcome)));
  }
  return join(counts);
}

CheckCells cells_of(const CheckRow& row) {
  const Check& check = *row.check;
  std::string name = check.name;
  if (check.bytes > 0) name += " " + format_size(check.bytes);
  if (row.other_sizes > 0) name += fmt::format(" (+{})", count_of(row.other_sizes, "size"));
  return {.name = std::move(name),
          .limit = quantity(check.limit, check.unit),
          .worst = quantity(check.worst, check.unit),
          .margin = percentage(check.margin),
          .source = fmt::format("{}{}{}{}", name_of(check.against), check.source.empty() ? "" : ": ",
                                check.source, check.only_warns ? " (only warns)" : "")};
}

}  // namespace shakedown::report
