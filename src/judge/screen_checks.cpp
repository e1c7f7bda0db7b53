#include <fmt/core.h>

#include <numeric>
#include <tuple>

#include "core/text.hpp"
#include "judge/inspection.hpp"
#include "model/origins.hpp"
#include "model/screen_readings.hpp"

namespace shakedown::judge {
namespace {

// CUDA's own needs come to 2% of a large GPU, and to a tenth or more of the smallest MIG slice.
constexpr double least_percent_screened = 75;

// One of the screen's tasks.
struct Screened {
  std::size_t task;
  Component part;
  const Gpu* gpu;
};

// The tasks whose metric starts so, without the retests of their speeds.
std::vector<Screened> find_screened(const Run& run, std::string_view metric) {
  std::vector<Screened> found;
  for (std::size_t index = 0; index < run.tasks.size(); ++index) {
    const Task& task = run.tasks[index];
    if (task.retest_of || task.test->gpus.empty() || !task.test->metric.starts_with(metric)) continue;
    const std::size_t host = task.hosts.front();
    if (const Gpu* gpu = run.inventory.hosts[host].find_gpu(task.test->gpus.front()))
      found.push_back({index, part_of(host, ComponentKind::gpu, gpu->index), gpu});
  }
  return found;
}

// A worker has already reported what it found wrong, so this only puts the check on record.
void log_wrong_data(Inspection& inspection, const Rule& rule, const std::vector<Screened>& screened) {
  std::map<Component, std::optional<bool>> is_wrong;
  for (const Screened& one : screened) {
    const Result& result = inspection.evidence.run.results[one.task];
    std::optional<bool>& own = is_wrong[one.part];
    if (result.status == Status::measured || result.fault == Kind::corrupt)
      own = own.value_or(false) || result.fault.has_value();
  }
  for (const auto& [part, wrong] : is_wrong) {
    if (wrong) inspection.log.mismatches(rule, part, *wrong);
    if (!wrong) inspection.log.skip(rule, part, Gap::unfinished);
  }
}

using Digests = std::map<std::string, std::string>;
using Peers = std::vector<std::pair<Screened, Digests>>;

void report_dispute(Inspection& inspection, const Peers& peers, const std::vector<std::string>& units) {
  std::vector<std::string> places;
  std::vector<std::size_t> results;
  std::set<std::size_t> hosts;
  for (const auto& [one, digests] : peers) {
    places.push_back(place_of(inspection.evidence.run.inventory, one.part));
    results.push_back(one.task);
    hosts.insert(one.part.host);
  }
  Case& found = inspection.add(
      hosts.size() == 1 ? whole_host(*hosts.begin()) : whole_run, Severity::fail, Kind::corrupt,
      fmt::format(
          "the same work gives different results in {} on {}, and no majority shows which GPU is wrong",
          join(units), join_some(places)),
      "run the suite screen again together with more GPUs of this model");
  found.finding.results = std::move(results);
  found.in_doubt.assign(hosts.begin(), hosts.end());
}

void compare_digests(Inspection& inspection, const Rule& rule, const Peers& peers) {
  std::map<std::string, Majority<std::string>> votes;
  for (const auto& [one, digests] : peers) {
    for (const auto& [unit, digest] : digests) votes[unit].add(digest);
  }
  std::vector<std::string> disputed;
  Digests usual;
  for (const auto& [unit, majority] : votes) {
    if (majority.is_clear()) usual[unit] = *majority.winner();
    if (!majority.is_clear()) disputed.push_back(unit);
  }
  for (const auto& [one, digests] : peers) {
    std::vector<std::string> units;
    for (const auto& [unit, digest] : digests) {
      if (usual.contains(unit) && usual.at(unit) != digest) units.push_back(unit);
    }
    inspection.log.mismatches(rule, one.part, !units.empty() || !disputed.empty());
    if (units.empty()) continue;
    Case& found = inspection.add(
        one.part, Severity::fail, Kind::corrupt,
        fmt::format("all of its SMs give other results in {} than most GPUs of its model do", join(units)),
        "drain the host and have this GPU replaced; passing another run does not clear it");
    found.finding.results = {one.task};
    found.explains = every_resource;
  }
  if (!disputed.empty()) report_dispute(inspection, peers, disputed);
}

// Approximate functions and tensor cores round differently from chip to chip. The runs of a sign-off may come
// from builds that do different work.
void compare_gpus(Inspection& inspection, const std::vector<Screened>& screened) {
  const Run& run = inspection.evidence.run;
  const Rule rule{.name = "SM results across GPUs", .source = "most GPUs of its model"};
  std::map<std::tuple<std::string, int, const Origin*>, Peers> by_chip;
  for (const Screened& one : screened) {
    const Result& result = run.results[one.task];
    if (result.status != Status::measured) continue;
    by_chip[{one.gpu->model, one.gpu->compute_capability, origin_of(run, one.task)}].emplace_back(
        one, screen_readings_of(result.details).digests);
  }
  for (const auto& [chip, peers] : by_chip) {
    if (peers.size() == 1) inspection.log.skip(rule, peers.front().first.part, Gap::no_peers);
    if (peers.size() > 1) compare_digests(inspection, rule, peers);
  }
}

// A worker goes by the count in its own context, which MPS can set lower than the GPU's.
void check_sms_reached(Inspection& inspection, const std::vector<Screened>& screened) {
  for (const Screened& one : screened) {
    const Result& result = inspection.evidence.run.results[one.task];
    if (result.status != Status::measured) continue;
    Rule rule{"SMs reached", Bound::at_least, std::nullopt, "SMs", "all that the GPU has", true};
    if (one.gpu->sm_count == 0) {
      inspection.log.skip(rule, one.part, Gap::unreadable);
      continue;
    }
    rule.limit = one.gpu->sm_count;
    if (!inspection.log.breaks(rule, one.part, result.value)) continue;
    Case& found = inspection.add(
        one.part, Severity::warn, Kind::setup,
        fmt::format("the screen reached {:.0f} of its {} SMs", result.value, one.gpu->sm_count),
        "stop the MPS daemon, and run again");
    found.finding.results = {one.task};
    found.in_doubt = {one.part.host};
  }
}

void compare_sm_counts(Inspection& inspection, const std::vector<Screened>& screened) {
  std::map<std::string, std::map<Component, const Gpu*>> by_model;
  for (const Screened& one : screened) by_model[one.gpu->model][one.part] = one.gpu;
  for (const auto& [model, gpus] : by_model) {
    int most = 0;
    for (const auto& [part, gpu] : gpus) most = std::max(most, gpu->sm_count);
    const auto full = std::ranges::count(gpus, most, [](const auto& one) { return one.second->sm_count; });
    // A few GPUs with more SMs than the rest may be a later edition.
    Rule rule{"SM count", Bound::at_least,           std::nullopt,
              "SMs",      "other GPUs of its model", 2 * full < std::ssize(gpus)};
    if (most > 0) rule.limit = most;
    for (const auto& [part, gpu] : gpus) {
      if (gpus.size() == 1 || gpu->sm_count == 0) {
        inspection.log.skip(rule, part, gpus.size() == 1 ? Gap::no_peers : Gap::unreadable);
      } else if (inspection.log.breaks(rule, part, gpu->sm_count)) {
        inspection
            .add(part, rule.severity(), Kind::missing,
                 fmt::format("it has {} SMs, where others of its model have {}", gpu->sm_count, most),
                 "stop any MPS daemon that limits the GPU; if there is none, have the GPU replaced")
            .explains = {Resource::compute};
      }
    }
  }
}

void check_memory_covered(Inspection& inspection, const std::vector<Screened>& screened) {
  const Run& run = inspection.evidence.run;
  const Rule rule{"share of GPU memory screened", Bound::at_least,
                  least_percent_screened,         "%",
                  "what an idle GPU has free",    true};
  std::map<Component, std::pair<double, std::size_t>> best;
  for (const Screened& one : screened) {
    const Result& result = run.results[one.task];
    if (result.status != Status::measured) continue;
    const auto checked = static_cast<double>(screen_readings_of(result.details).checked_bytes);
    const double percent = one.gpu->memory > 0 ? 100 * checked / static_cast<double>(one.gpu->memory) : 0;
    best[one.part] = std::max(best[one.part], {percent, one.task});
  }
  for (const auto& [part, own] : best) {
    const auto [percent, task] = own;
    if (run.info.options.in_service || run.info.options.size()) {
      inspection.log.skip(rule, part, Gap::limited_size);
    } else if (percent == 0) {
      inspection.log.skip(rule, part, Gap::unreadable);
    } else if (inspection.log.breaks(rule, part, percent)) {
      inspection
          .add(part, Severity::warn, Kind::setup,
               fmt::format(
                   "only {:.0f}% of its memory could be screened, since the rest is in use or shared with "
                   "the host",
                   percent),
               "stop any other process on this GPU, and run again")
          .finding.results = {task};
    }
  }
}

// Such a run can never pass, and nobody must send a GPU back because of it.
void disclose_flip(Inspection& inspection) {
  const Run& run = inspection.evidence.run;
  const std::string flag = "--test-flip " + printable(run.info.options.test_flip);
  for (Case& found : inspection.cases) {
    Finding& finding = found.finding;
    if (finding.kind != Kind::corrupt || finding.results.empty() ||
        !run.tasks[finding.results.front()].test->metric.starts_with(screen_metrics))
      continue;
    finding.message += fmt::format(" (this run planted a fault with {})", flag);
    finding.fix = "run again without --test-flip before you act on this";
  }
  Case& found = inspection.add(
      whole_run, Severity::warn, Kind::setup,
      fmt::format("{} spoiled a result on purpose, so this run tests Shakedown and not the hardware", flag),
      "run again without --test-flip");
  found.in_doubt.resize(inspection.hosts.size());
  std::iota(found.in_doubt.begin(), found.in_doubt.end(), std::size_t{0});
}

}  // namespace

void inspect_screen(Inspection& inspection) {
  const Run& run = inspection.evidence.run;
  const std::vector<Screened> sms = find_screened(run, sm_screen_metric);
  log_wrong_data(inspection,
                 {.name = "SM results", .source = "the GPU's other SMs, and the host's arithmetic"}, sms);
  compare_gpus(inspection, sms);
  check_sms_reached(inspection, sms);
  compare_sm_counts(inspection, sms);
  const std::vector<Screened> memory = find_screened(run, memory_screen_metrics);
  log_wrong_data(inspection, {.name = "GPU memory contents", .source = "the patterns that were written"},
                 memory);
  check_memory_covered(inspection, memory);
  if (!run.info.options.test_flip.empty()) disclose_flip(inspection);
}

}  // namespace shakedown::judge
