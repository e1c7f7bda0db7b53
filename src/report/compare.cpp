#include "report/compare.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>
#include <unordered_map>

#include "core/statistics.hpp"
#include "model/component.hpp"
#include "model/metrics.hpp"
#include "model/names.hpp"
#include "model/suspects.hpp"
#include "report/compare_inventory.hpp"
#include "report/exports_common.hpp"

namespace shakedown::report {
namespace {

// One run, with hosts numbered so that a host has the same number in both.
struct Side {
  const Run& run;
  const Judgement& judgement;
  Counterparts counterparts;
  std::vector<std::size_t> host_ids;
  // A result that stands for each test on each set of hosts.
  std::unordered_map<std::string, std::size_t> results;

  std::string key_of(std::size_t index) const {
    const Task& task = run.tasks[index];
    std::vector<std::size_t> ids;
    ids.reserve(task.hosts.size());
    for (const std::size_t host : task.hosts) ids.push_back(host_ids[host]);
    std::ranges::sort(ids);
    std::string key = task.test->suite + '\0' + task.test->name;
    for (const std::size_t id : ids) key += '\0' + std::to_string(id);
    return key;
  }
  bool is_measured(std::size_t index) const {
    return run.results[index].status == Status::measured && std::isfinite(run.results[index].value);
  }
  std::string where(std::size_t index) const {
    std::vector<std::string> names;
    for (const std::size_t host : run.tasks[index].hosts) names.push_back(run.inventory.hosts[host].name);
    return names.size() <= 2 ? join(names, " and ") : count_of(names.size(), "host");
  }
};

double gain_of(const Test& test, double before, double after) {
  if (before == after) return 0;
  return (test.lower_is_better ? before / after : after / before) - 1;
}

// Of a test and its retest the better stands: slow once is the judge's business. A failure outweighs both.
void choose_results(Side& side) {
  for (std::size_t index = 0; index < side.run.tasks.size(); ++index) {
    const auto [slot, is_first] = side.results.emplace(side.key_of(index), index);
    const Result& held = side.run.results[slot->second];
    const Result& result = side.run.results[index];
    if (is_first || held.fault) continue;
    const bool better =
        side.is_measured(index) && (!side.is_measured(slot->second) ||
                                    gain_of(*side.run.tasks[index].test, held.value, result.value) > 0);
    if (result.fault || better) slot->second = index;
  }
}

// Hosts have their numbers in the old run, and new ones follow them.
void number_hosts(Side& before, Side& after) {
  const std::size_t old_hosts = before.counterparts.size();
  for (std::size_t index = 0; index < old_hosts; ++index) before.host_ids.push_back(index);
  for (const auto& old : after.counterparts)
    after.host_ids.push_back(old.value_or(old_hosts + after.host_ids.size()));
}

// The judge's limit against peers: where a kind of result fails, or else where it warns.
double tolerance_of(const Test& test) {
  const PeerLimits limits = peer_limits(test);
  return limits.fail.value_or(limits.warn);
}

// The relative standard error of a result's median.
double noise_of(const Result& result) {
  constexpr double median_error_per_mean_error = 1.25;
  const std::vector<double> samples{result.samples_s.begin(), result.samples_s.end()};
  const double middle = median(samples);
  if (samples.size() < 3 || middle <= 0) return 0;
  return median_error_per_mean_error * robust_deviation(samples) / middle /
         std::sqrt(static_cast<double>(samples.size()));
}

void add_change(Comparison& comparison, SpeedChange change) {
  if (std::abs(change.gain) <= change.limit) return;
  (change.gain < 0 ? comparison.slower : comparison.faster).push_back(std::move(change));
}

// What a test worked on, where the user chooses that. Empty for any other test.
std::string input_of(const Result& result) { return text_in(result.details, "input"); }

// Why two measured results of one name say nothing about each other.
std::optional<std::string> mismatch(const Side& before, std::size_t old_index, const Side& after,
                                    std::size_t new_index) {
  const Test& old_test = *before.run.tasks[old_index].test;
  const Test& new_test = *after.run.tasks[new_index].test;
  const Result& old_result = before.run.results[old_index];
  const Result& new_result = after.run.results[new_index];
  if (old_test.unit != new_test.unit)
    return fmt::format("the unit was {} and is {}", old_test.unit, new_test.unit);
  if (old_test.bytes != new_test.bytes && old_test.bytes > 0 && new_test.bytes > 0) {
    return fmt::format("the size was {} and is {}", format_size(old_test.bytes), format_size(new_test.bytes));
  }
  // A product's side is in its kind. The kinds of links are left out: one that changed is what compare should
  // find.
  if (new_test.resource == Resource::compute && old_test.metric != new_test.metric)
    return fmt::format("the test was {} and is {}", old_test.metric, new_test.metric);
  const std::string old_input = input_of(old_result);
  const std::string new_input = input_of(new_result);
  if (old_input != new_input && !old_input.empty() && !new_input.empty())
    return fmt::format("the input was {} and is {}", old_input, new_input);
  if (old_result.reduced || new_result.reduced) return "one run left bad members out";
  const auto may_be_double = [](const Result& result, const Result& other) {
    return result.details.text().find("\"may_count_twice\"") != std::string_view::npos &&
           std::abs(result.value - 2 * other.value) < 0.1 * other.value;
  };
  if (may_be_double(old_result, new_result) || may_be_double(new_result, old_result)) {
    return "one figure is twice the other, and SuperBench 0.10 and later count a copy within a GPU twice";
  }
  return std::nullopt;
}

// Gathers results under a remark, to print one line for all that share it.
class Tally {
 public:
  void add(const Side& side, std::size_t index, const std::string& remark) {
    const Test& test = *side.run.tasks[index].test;
    Group& group = groups_[{test.suite, remark}];
    if (group.count++ == 0) group.example = test.name;
    if (std::string where = side.where(index); group.seen.insert(where).second)
      group.places.push_back(std::move(where));
  }

  void append_to(std::vector<std::string>& lines) const {
    for (const auto& [key, group] : groups_) {
      const std::string others = group.count > 1 ? fmt::format(" and {} more", group.count - 1) : "";
      lines.push_back(fmt::format("{} {}{} on {}: {}", key.first, group.example, others,
                                  join_some(group.places, 4), key.second));
    }
  }

 private:
  struct Group {
    std::size_t count = 0;
    std::string example;
    std::set<std::string> seen;
    std::vector<std::string> places;
  };
  std::map<std::pair<std::string, std::string>, Group> groups_;
};

// Judged results without a counterpart, by kind. A scheduler seldom hands out the same hosts twice.
struct Strays {
  const Test* test = nullptr;
  std::vector<double> values;
};
// By likeness, size, input and GPU model.
using StraysByKind = std::map<std::tuple<std::string, Bytes, std::string, std::string>, Strays>;

void add_stray(StraysByKind& strays, const Side& side, std::size_t index) {
  const Task& task = side.run.tasks[index];
  const Test& test = *task.test;
  if (!side.is_measured(index) || test.tolerance == Tolerance::unjudged || side.run.results[index].reduced)
    return;
  const std::vector<Gpu>& gpus = side.run.inventory.hosts[task.hosts.front()].gpus;
  Strays& kind = strays[{test.metric, test.bytes, input_of(side.run.results[index]),
                         gpus.empty() ? "" : gpus.front().model}];
  kind.test = &test;
  kind.values.push_back(side.run.results[index].value);
}

void compare_strays(const StraysByKind& before, const StraysByKind& after, Comparison& comparison) {
  for (const auto& [kind, strays] : after) {
    const auto old_strays = before.find(kind);
    if (old_strays == before.end()) continue;
    const Test& test = *strays.test;
    const double old_value = median(old_strays->second.values);
    const double new_value = median(strays.values);
    ++comparison.compared;
    add_change(comparison, {.where = "median of unmatched hosts",
                            .test = test.metric + (test.bytes > 0 ? " " + format_size(test.bytes) : ""),
                            .unit = test.unit,
                            .before = old_value,
                            .after = new_value,
                            .gain = gain_of(test, old_value, new_value),
                            .limit = tolerance_of(test)});
  }
}

void compare_speed(const Side& before, std::size_t old_index, const Side& after, std::size_t new_index,
                   Comparison& comparison) {
  constexpr double standard_errors = 3;
  const Test& test = *after.run.tasks[new_index].test;
  const Test& old_test = *before.run.tasks[old_index].test;
  const Test& judged = test.tolerance == Tolerance::unjudged ? old_test : test;
  const Result& old_result = before.run.results[old_index];
  const Result& new_result = after.run.results[new_index];
  const double gain = gain_of(test, old_result.value, new_result.value);
  ++comparison.compared;
  if (std::abs(gain) <= tolerance_of(judged)) return;
  const double noise = standard_errors * std::hypot(noise_of(old_result), noise_of(new_result));
  add_change(comparison, {.where = after.where(new_index),
                          .test = test.suite + " " + test.name,
                          .unit = test.unit,
                          .before = old_result.value,
                          .after = new_result.value,
                          .gain = gain,
                          .limit = std::max(tolerance_of(judged), noise),
                          .judged = judged.tolerance != Tolerance::unjudged});
}

void compare_results(const Side& before, const Side& after, Comparison& comparison) {
  Tally only_old;
  Tally only_new;
  Tally not_comparable;
  StraysByKind old_strays;
  StraysByKind new_strays;
  const auto status_of = [](const Side& side, std::size_t index) { return side.run.results[index].status; };
  for (std::size_t index = 0; index < before.run.tasks.size(); ++index) {
    const std::string key = before.key_of(index);
    if (before.results.at(key) != index || after.results.contains(key) || !before.is_measured(index) ||
        before.run.tasks[index].retest_of) {
      continue;
    }
    only_old.add(before, index, "not in the new run");
    add_stray(old_strays, before, index);
  }
  for (std::size_t index = 0; index < after.run.tasks.size(); ++index) {
    const std::string key = after.key_of(index);
    if (after.results.at(key) != index) continue;
    const auto old = before.results.find(key);
    const bool matched = old != before.results.end();
    const bool was_measured = matched && before.is_measured(old->second);
    const Result& result = after.run.results[index];
    if (!matched && after.run.tasks[index].retest_of) continue;
    if (!after.is_measured(index)) {
      const bool newly_not_run =
          result.status == Status::not_run && (!matched || status_of(before, old->second) != Status::not_run);
      comparison.newly_not_run += newly_not_run ? 1 : 0;
      comparison.newly_failed += was_measured && result.fault ? 1 : 0;
      if (was_measured || newly_not_run)
        only_old.add(after, index, fmt::format("{} ({})", name_of(result.status), result.reason));
    } else if (!matched) {
      only_new.add(after, index, "not in the old run");
      add_stray(new_strays, after, index);
    } else if (!was_measured) {
      only_new.add(after, index, fmt::format("was {}", name_of(status_of(before, old->second))));
    } else if (const auto why = mismatch(before, old->second, after, index)) {
      not_comparable.add(after, index, *why);
    } else {
      compare_speed(before, old->second, after, index, comparison);
    }
  }
  compare_strays(old_strays, new_strays, comparison);
  only_old.append_to(comparison.only_old);
  only_new.append_to(comparison.only_new);
  not_comparable.append_to(comparison.not_comparable);
  const auto order = [](const SpeedChange& change) {
    return std::pair{!change.judged, -std::abs(change.gain)};
  };
  std::ranges::stable_sort(comparison.slower, {}, order);
  std::ranges::stable_sort(comparison.faster, {}, order);
}

std::string without_digits(std::string text) {
  std::erase_if(text, [](char letter) { return letter >= '0' && letter <= '9'; });
  return text;
}

// Figures differ from run to run, so only words tell two setup findings, or two sets of paths, apart.
std::string key_of(const Side& side, const Finding& finding) {
  if (finding.component) {
    const std::string title = title_of(*finding.component);
    return fmt::format("{} {}",
                       finding.component->kind == ComponentKind::path ? without_digits(title) : title,
                       name_of(finding.kind));
  }
  const auto id = [&](const std::optional<std::size_t>& host) { return host ? side.host_ids[*host] + 1 : 0; };
  const std::string words =
      finding.kind == Kind::setup ? without_digits(finding.message.substr(0, finding.message.find('('))) : "";
  return fmt::format("{} {} {} {} {}", std::max(id(finding.host), id(finding.peer)),
                     std::min(id(finding.host), id(finding.peer)), finding.part, name_of(finding.kind),
                     words);
}

// A finding is cleared only by measuring again what showed it.
bool was_rechecked(const Side& before, const Finding& finding, const Side& after) {
  const auto is_in_both = [&](std::size_t host) { return before.counterparts[host].has_value(); };
  // A few of the hosts that a rail or a path affected do not speak for the rest.
  if (!std::ranges::all_of(finding.hosts, is_in_both)) return false;
  if (finding.results.empty()) return !finding.host || is_in_both(*finding.host);
  return std::ranges::any_of(finding.results, [&](std::size_t index) {
    const auto again = after.results.find(before.key_of(index));
    if (again == after.results.end() || !after.is_measured(again->second)) return false;
    return !before.is_measured(index) || finding.kind != Kind::slow ||
           !mismatch(before, index, after, again->second);
  });
}

// Wrong data comes and goes, so only a swap clears it. This gives the UUID or GUID and the present place of a
// part that the finding accuses. One without a part accuses its host's GPUs.
std::optional<std::string> unreplaced_culprit(const Side& before, const Finding& finding, const Side& after) {
  if (finding.kind != Kind::corrupt || !finding.host) return std::nullopt;
  const Component named = component_of({*finding.host, finding.part});
  const ComponentKind kind = named.kind == ComponentKind::host ? ComponentKind::gpu : named.kind;
  if (devices_accused_by(before.run, finding).empty()) return std::nullopt;
  const auto parts_of = [&](const Inventory& inventory, std::size_t host) {
    std::vector<Component> parts;
    for (const Gpu& gpu : inventory.hosts[host].gpus)
      parts.push_back(part_of(host, ComponentKind::gpu, gpu.index));
    for (const Nic& nic : inventory.hosts[host].nics)
      parts.push_back(part_of(host, ComponentKind::nic, nic.index));
    std::erase_if(parts, [&](const Component& part) { return part.kind != kind; });
    return parts;
  };
  std::set<std::string> accused;
  for (const Component& part : parts_of(before.run.inventory, named.host)) {
    if (finding.part.empty() || part == named) accused.insert(identity_of(before.run.inventory, part));
  }
  accused.erase("");
  for (std::size_t host = 0; host < after.run.inventory.hosts.size(); ++host) {
    for (const Component& part : parts_of(after.run.inventory, host)) {
      const std::string identity = identity_of(after.run.inventory, part);
      if (accused.contains(identity))
        return fmt::format("{} is at {}", identity, place_of(after.run.inventory, part));
    }
  }
  return std::nullopt;
}

void compare_findings(const Side& before, const Side& after, Comparison& comparison) {
  const auto describe = [](const Side& side, const Finding& finding) {
    return fmt::format("{}: {}: {}{}", subject_of(side.run, finding), name_of(finding.kind), finding.message,
                       finding.hosts.empty() ? "" : "; " + reach_of(side.run.inventory, finding));
  };
  std::map<std::string, Severity> old_findings;
  for (const Finding& finding : before.judgement.findings) {
    Severity& gravest = old_findings[key_of(before, finding)];
    gravest = std::max(gravest, finding.severity);
  }
  std::set<std::string> new_findings;
  for (const Finding& finding : after.judgement.findings) {
    const auto old = old_findings.find(*new_findings.insert(key_of(after, finding)).first);
    const bool is_new = old == old_findings.end() || old->second < finding.severity;
    (!is_new                              ? comparison.remaining
     : finding.severity == Severity::fail ? comparison.new_failures
                                          : comparison.new_warnings)
        .push_back(describe(after, finding));
  }
  for (const Finding& finding : before.judgement.findings) {
    if (new_findings.contains(key_of(before, finding))) continue;
    if (const auto culprit = unreplaced_culprit(before, finding, after)) {
      comparison.remaining.push_back(fmt::format("{}; it did not recur, but only a swap clears it, and {}",
                                                 describe(before, finding), *culprit));
      continue;
    }
    (was_rechecked(before, finding, after) ? comparison.cleared : comparison.not_rechecked)
        .push_back(describe(before, finding));
  }
}

}  // namespace

Verdict Comparison::verdict() const {
  if (std::ranges::any_of(slower, &SpeedChange::judged) || !new_failures.empty() || newly_failed > 0)
    return Verdict::fail;
  return newly_not_run > 0 || compared == 0 ? Verdict::incomplete : Verdict::pass;
}

Comparison compare(const JudgedRun& before, const JudgedRun& after) {
  Side old_side{before.run, before.judgement, counterparts_of(before.run.inventory, after.run.inventory)};
  Side new_side{after.run, after.judgement, counterparts_of(after.run.inventory, before.run.inventory)};
  number_hosts(old_side, new_side);
  choose_results(old_side);
  choose_results(new_side);
  Comparison comparison;
  compare_inventories(before.run.inventory, old_side.counterparts, after.run.inventory, new_side.counterparts,
                      comparison);
  compare_results(old_side, new_side, comparison);
  compare_findings(old_side, new_side, comparison);
  return comparison;
}

}  // namespace shakedown::report
