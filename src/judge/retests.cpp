#include "judge/retests.hpp"

#include <fmt/core.h>

#include "core/pairing.hpp"

namespace shakedown::judge {
namespace {

constexpr std::size_t most_retests_of_a_part = 3;

class RetestPlanner {
 public:
  RetestPlanner(const Run& run, const Standards& standards, const std::vector<Diagnosis>& diagnoses)
      : run_{run} {
    std::set<std::size_t> blamed;
    for (const Diagnosis& diagnosis : diagnoses) {
      if (diagnosis.culprits.size() == 1) blamed.insert(diagnosis.culprits.front().host);
    }
    std::map<const Test*, std::set<std::size_t>> good;
    for (std::size_t index = 0; index < run.tasks.size(); ++index) {
      const Task& task = run.tasks[index];
      if (task.hosts.size() != 2 || !is_comparable(run, index) || standards.assess(index)) continue;
      for (const std::size_t host : task.hosts) {
        if (!blamed.contains(host)) good[task.test.get()].insert(host);
      }
    }
    for (const auto& [test, hosts] : good) good_hosts_[test] = {hosts.begin(), hosts.end()};
  }

  void retest(const Diagnosis& diagnosis) {
    const bool is_path = diagnosis.culprits.size() == 2;
    for (std::size_t at = 0; at < std::min(diagnosis.symptoms.size(), is_path ? 1 : most_retests_of_a_part);
         ++at) {
      const Symptom& symptom = diagnosis.symptoms[at];
      const Task& task = run_.tasks[symptom.task];
      if (symptom.shortfall.severity != Severity::fail) break;
      bool has_new_partner = false;
      for (const Suspect& culprit : diagnosis.culprits) {
        const auto partner = task.hosts.size() == 2 ? good_partner(task) : std::nullopt;
        if (partner) add({task.test, {culprit.host, *partner}, symptom.task});
        has_new_partner |= partner.has_value();
      }
      if (is_path || !has_new_partner) add({task.test, task.hosts, symptom.task});
    }
  }

  void bisect(std::size_t failed) {
    const Task& task = run_.tasks[failed];
    const std::vector<int>& gpus = task.test->gpus;
    for (const Pairs& round : pair_rounds(gpus.size(), 2)) {
      Step& step = bisections_.emplace_back();
      for (const auto& [first, second] : round) {
        Test pair = *task.test;
        pair.name += fmt::format("_on_gpu{}_gpu{}", gpus[first], gpus[second]);
        pair.gpus = {gpus[first], gpus[second]};
        pair.parts = {gpu_part(gpus[first]), gpu_part(gpus[second])};
        pair.elastic = false;
        pair.tolerance = Tolerance::unjudged;
        step.push_back({std::make_shared<const Test>(std::move(pair)), task.hosts, failed});
      }
    }
  }

  std::vector<Step> finish() {
    steps_.insert(steps_.end(), bisections_.begin(), bisections_.end());
    return std::move(steps_);
  }

 private:
  // Partners take turns, so that retests can run side by side.
  std::optional<std::size_t> good_partner(const Task& task) {
    const std::vector<std::size_t>& hosts = good_hosts_[task.test.get()];
    for (std::size_t tried = 0; tried < hosts.size(); ++tried) {
      const std::size_t host = hosts[turn_++ % hosts.size()];
      if (host != task.hosts[0] && host != task.hosts[1]) return host;
    }
    return std::nullopt;
  }

  // Each host does one retest at a time.
  void add(Task task) {
    std::size_t step = 0;
    for (const std::size_t host : task.hosts) step = std::max(step, next_free_step_[host]);
    for (const std::size_t host : task.hosts) next_free_step_[host] = step + 1;
    steps_.resize(std::max(steps_.size(), step + 1));
    steps_[step].push_back(std::move(task));
  }

  const Run& run_;
  std::map<const Test*, std::vector<std::size_t>> good_hosts_;
  std::size_t turn_ = 0;
  std::map<std::size_t, std::size_t> next_free_step_;
  std::vector<Step> steps_;
  std::vector<Step> bisections_;
};

}  // namespace

std::vector<Step> plan_retests(const Run& run, const Standards& standards,
                               const std::vector<Diagnosis>& diagnoses, const Cases& cases) {
  RetestPlanner planner{run, standards, diagnoses};
  for (const Diagnosis& diagnosis : diagnoses) {
    if (!diagnosis.cause && diagnosis.retests.empty()) planner.retest(diagnosis);
  }
  std::set<std::size_t> retested;
  for (const Task& task : run.tasks) {
    if (task.retest_of) retested.insert(*task.retest_of);
  }
  for (const Case& found : cases) {
    if (found.in_doubt.size() != 1 || found.finding.results.empty()) continue;
    const std::size_t first = found.finding.results.front();
    const Test& test = *run.tasks[first].test;
    const bool is_collective =
        test.execution == Execution::worker_per_gpu && test.gpus.size() > 2 && test.duration == Seconds{0};
    if (is_collective && run.results[first].fault && !retested.contains(first)) planner.bisect(first);
  }
  return planner.finish();
}

}  // namespace shakedown::judge
