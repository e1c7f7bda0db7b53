#include "judge/omissions.hpp"

#include <fmt/core.h>

#include <numeric>
#include <unordered_set>

#include "core/text.hpp"
#include "judge/cabling.hpp"
#include "model/is_soak.hpp"
#include "model/metric_names.hpp"
#include "model/screen_readings.hpp"

namespace shakedown::judge {
namespace {

// In the order of the plan.
template <typename Wanted>
std::vector<const Test*> distinct_tests(const Run& run, Wanted is_wanted) {
  std::vector<const Test*> tests;
  std::unordered_set<const Test*> seen;
  for (std::size_t task = 0; task < run.tasks.size(); ++task) {
    if (is_wanted(task) && seen.insert(run.tasks[task].test.get()).second)
      tests.push_back(run.tasks[task].test.get());
  }
  return tests;
}

bool is_chosen(const Options& options, const std::string& suite) {
  return options.suites.empty() || std::ranges::count(options.suites, suite) > 0;
}

void list_suites(const Run& run, const Standards& standards, std::vector<NotChecked>& not_checked) {
  const Options& options = run.info.options;
  std::set<std::string_view> planned;
  for (const Test* test : distinct_tests(run, [](std::size_t /*task*/) { return true; }))
    planned.insert(test->suite);
  if (options.has_duration && !planned.contains("soak"))
    not_checked.push_back({"--duration " + format_time(options.duration),
                           "only the soak runs for that long, and this run has none"});
  std::vector<std::string> suites = run.info.default_suites;
  for (const std::string& suite : options.suites) {
    if (std::ranges::count(suites, suite) == 0) suites.push_back(suite);
  }
  for (const std::string& suite : suites) {
    if (planned.contains(suite)) continue;
    // Most fleets have no NVLink between hosts, and so nothing that was left out.
    if (suite == nvlink_suite_name && !standards.domains().are_possible() &&
        std::ranges::count(options.suites, suite) == 0)
      continue;
    not_checked.push_back({suite, !is_chosen(options, suite) ? "the suite was not chosen"
                                  : !options.filter.empty()  ? "--filter left none of its tests"
                                  : options.host_only        ? "it needs GPUs or a second host"
                                  : run.inventory.hosts.size() == 1
                                      ? "it takes two hosts"
                                      : "it has nothing to measure on these hosts"});
  }
}

std::string chosen_gpus(const Options& options) {
  std::vector<std::string> names(options.gpus.size());
  std::ranges::transform(options.gpus, names.begin(), gpu_part);
  return join(names);
}

void list_parts(const Run& run, const Standards& standards, std::vector<NotChecked>& not_checked) {
  std::set<Resource> measured;
  for (const Cohort& cohort : standards.cohorts()) {
    const Test& test = *run.tasks[cohort.first_task].test;
    // Inside one host, a NIC is held only to loose limits.
    const bool is_nic_alone = !test.nics.empty() && run.tasks[cohort.first_task].hosts.size() == 1;
    if (!test.lower_is_better && !is_nic_alone) measured.insert(test.resource);
  }
  if (!run.info.options.gpus.empty())
    not_checked.push_back({"GPUs other than " + chosen_gpus(run.info.options), "--gpus left them out"});
  std::size_t most_gpus = 0;
  bool has_nics = false;
  for (const Host& host : run.inventory.hosts) {
    most_gpus = std::max(most_gpus, host.gpus.size());
    has_nics |= std::ranges::any_of(host.nics, &Nic::rdma);
  }
  const auto unless_measured = [&](bool is_there, Resource resource, const char* what) {
    const bool needs_a_partner = resource == Resource::nic && run.inventory.hosts.size() == 1;
    if (is_there && !measured.contains(resource))
      not_checked.push_back({what, needs_a_partner ? "it takes two hosts" : "no test of it was measured"});
  };
  unless_measured(most_gpus > 0, Resource::hbm, "the speed of GPU memory");
  unless_measured(most_gpus > 0, Resource::compute, "the speed of the GPUs' arithmetic");
  unless_measured(most_gpus > 0, Resource::pcie, "the speed of the GPUs' PCIe links");
  unless_measured(most_gpus > 1, Resource::peer_link, "the speed of the links between GPUs");
  unless_measured(has_nics, Resource::nic, "the speed of the NICs");
}

// A sign-off's runs may each have had only some of its hosts.
void list_whole_fleet(const Run& run, std::vector<NotChecked>& not_checked) {
  const std::size_t hosts = run.inventory.hosts.size();
  if (run.info.joined.empty() || hosts <= 2) return;
  bool has_collectives = false;
  for (std::size_t index = 0; index < run.tasks.size(); ++index) {
    const Task& task = run.tasks[index];
    const Result& result = run.results[index];
    if (task.hosts.size() == hosts && result.status == Status::measured && !result.reduced) return;
    has_collectives |= task.test->elastic && task.test->resource == Resource::network;
  }
  if (has_collectives)
    not_checked.push_back({"collectives over all hosts",
                           "no run has had them all together, sound and with the parts that they have now"});
}

std::size_t count_hosts_tested_alone(const Run& run) {
  std::vector<bool> is_alone(run.inventory.hosts.size(), true);
  for (const Task& task : run.tasks) {
    for (const std::size_t host : task.hosts) is_alone[host] = is_alone[host] && task.hosts.size() == 1;
  }
  return static_cast<std::size_t>(std::ranges::count(is_alone, true));
}

bool has_a_limit_of_its_own(const Cohort& cohort) {
  return !cohort.limits.empty() && cohort.limits.front().against != Against::peers;
}

std::string why_unrated(const Test& test, const Cohort& cohort) {
  const Rating& rating = cohort.metric.rating;
  const char* cause = cohort.floor != nullptr          ? "the order lifts its floor"
                      : rating.hop == Hop::none        ? "it has no floor or rating"
                      : test.bytes < rating.least_size ? "its transfers are too small to fill the link"
                                                       : "this hardware's rated speed is unknown";
  return fmt::format("{}, {}", cause,
                     cohort.limits.empty() ? "and it has no peers to compare with"
                                           : "so only a part that is slower than its peers would show");
}

void list_metrics(const Run& run, const Standards& standards, std::vector<NotChecked>& not_checked) {
  std::set<std::string_view> judged;
  std::set<std::string_view> rated;
  for (const Cohort& cohort : standards.cohorts()) {
    judged.insert(run.tasks[cohort.first_task].test->metric);
    if (has_a_limit_of_its_own(cohort)) rated.insert(run.tasks[cohort.first_task].test->metric);
  }
  std::set<std::string_view> listed;
  const auto list = [&](const std::string& what, std::string reason) {
    if (!what.empty() && listed.insert(what).second) not_checked.push_back({what, std::move(reason)});
  };
  const std::string small_sizes = "the small sizes of sweeps";
  for (const Cohort& cohort : standards.cohorts()) {
    const Test& test = *run.tasks[cohort.first_task].test;
    if (has_a_limit_of_its_own(cohort)) continue;
    const bool is_small = rated.contains(test.metric) && test.bytes < cohort.metric.rating.least_size;
    if (is_small) list(small_sizes, "they time the start of a transfer, and are held only to their peers");
    if (!is_small) list(test.metric, why_unrated(test, cohort));
  }
  const auto is_unjudged = [&](std::size_t task) {
    return run.results[task].status == Status::measured && !standards.is_judged(task) &&
           !run.tasks[task].retest_of && !is_uplink_flow(*run.tasks[task].test);
  };
  for (const Test* test : distinct_tests(run, is_unjudged)) {
    // A soak is judged by its series.
    if (is_soak(*test)) continue;
    if (test->tolerance != Tolerance::unjudged) {
      list(test->metric, "it ran without some of its members");
    } else if (judged.contains(test->metric)) {
      list(small_sizes, "a log's sweep is judged at its largest size");
    } else if (test->metric != sm_screen_metric) {  // Its figure has an exact check.
      list(test->metric, "its figure is reported, and held to no limit");
    }
  }
}

}  // namespace

void list_unchecked_speeds(const Run& run, const Standards& standards, std::vector<NotChecked>& not_checked) {
  list_suites(run, standards, not_checked);
  list_parts(run, standards, not_checked);
  list_whole_fleet(run, not_checked);
  list_metrics(run, standards, not_checked);
}

void list_unused_floors(const Evidence& evidence, const Standards& standards, Cases& cases,
                        std::vector<NotChecked>& not_checked) {
  const Run& run = evidence.run;
  if (evidence.expected.floors.empty()) return;
  const std::vector<const Test*> tests = distinct_tests(run, [](std::size_t /*task*/) { return true; });
  for (const Floor& floor : evidence.expected.floors) {
    const auto is_matched = [&](const Test* test) { return matches_metric(floor.match, test->metric); };
    const auto is_used = [&](const Cohort& cohort) { return cohort.floor == &floor; };
    // A later floor takes the place of an earlier one on purpose.
    const auto is_replaced = [&](const Cohort& cohort) {
      return cohort.floor != nullptr && is_matched(run.tasks[cohort.first_task].test.get());
    };
    if (std::ranges::any_of(standards.cohorts(), is_used) ||
        std::ranges::any_of(standards.cohorts(), is_replaced))
      continue;
    const std::string what = fmt::format("the floor on {}", floor.match);
    if (std::ranges::count(not_checked, what, &NotChecked::what) > 0) continue;
    if (std::ranges::any_of(tests, is_matched)) {
      const bool is_too_small = std::ranges::none_of(
          tests, [&](const Test* test) { return is_matched(test) && test->bytes >= floor.min_size; });
      not_checked.push_back(
          {what, is_too_small
                     ? fmt::format("it starts at {}, and no test was that large", format_size(floor.min_size))
                 : floor.has_conditions() ? "it is for other hardware or settings than these"
                                          : "no result of that kind could be held to it"});
      continue;
    }
    if (can_match_a_metric(floor.match)) {
      not_checked.push_back({what, "this run has no test of that kind"});
      continue;
    }
    std::vector<std::string> metrics;
    std::string nearest;
    for (const Test* test : tests) {
      if (!test->metric.empty()) metrics.push_back(test->metric);
      if (nearest.empty() && matches_metric(floor.match, test->name)) nearest = test->metric;
    }
    if (nearest.empty()) nearest = nearest_metric(floor.match, std::move(metrics));
    not_checked.push_back({what, "it can match no kind of test"});
    Case& found = cases.emplace_back(
        Case{{.message = fmt::format(
                  "the order's floor on \"{}\" can match no kind of test, so it judged nothing", floor.match),
              .fix = fmt::format(
                  "match a kind, not a test's name; the nearest is \"{}\", and `shakedown plan` lists them",
                  nearest)}});
    found.in_doubt.resize(run.inventory.hosts.size());
    std::iota(found.in_doubt.begin(), found.in_doubt.end(), std::size_t{0});
  }
}

std::string scope_of(const Run& run) {
  if (is_only_a_dump(run)) return "only the cabling that the dump shows, with no traffic";
  if (run.info.source == Source::imported) return "only what the imported logs measured";
  const Options& options = run.info.options;
  const std::vector<std::string>& whole = run.info.default_suites;
  std::vector<std::string> limits;
  const bool has_all =
      options.suites.empty() || (!whole.empty() && std::ranges::all_of(whole, [&](const std::string& suite) {
        return is_chosen(options, suite);
      }));
  if (!has_all)
    limits.push_back(
        fmt::format("only the suite{} {}", options.suites.size() > 1 ? "s" : "", join(options.suites)));
  if (!options.filter.empty()) limits.emplace_back("only the tests that --filter matches");
  if (!options.gpus.empty()) limits.push_back("only " + chosen_gpus(options));
  if (options.size()) limits.push_back(fmt::format("sizes up to {}", format_size(*options.size())));
  if (!options.test_flip.empty()) limits.emplace_back("with a fault planted by --test-flip");
  if (!options.test_handles.empty()) limits.emplace_back("nvlink only between two processes on one GPU");
  if (options.partial) limits.emplace_back("only part of the order's hosts");
  if (options.host_only) limits.emplace_back("without GPUs");
  if (run.inventory.hosts.size() == 1) {
    limits.emplace_back("one host, so not its network");
  } else if (const std::size_t alone = run.info.joined.empty() ? 0 : count_hosts_tested_alone(run)) {
    limits.push_back("not the network of " + count_of(alone, "host"));
  }
  return join(limits, "; ");
}

}  // namespace shakedown::judge
