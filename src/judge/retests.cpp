#include "judge/retests.hpp"

#include <fmt/core.h>

#include <span>

#include "core/pairing.hpp"
#include "judge/crowds.hpp"
#include "model/gpu_ends.hpp"
#include "model/is_soak.hpp"
#include "model/lost_hosts.hpp"

namespace shakedown::judge {
namespace {

using Shape = Blame::Shape;
using Tasks = std::vector<std::size_t>;

constexpr std::size_t first_repeats = 3;
constexpr std::size_t good_partners_wanted = 3;
constexpr std::size_t most_new_partners = 6;
// On hashed routes most pairs of a crowd are slow, so only each leaf's worst are tried alone.
constexpr std::size_t most_tried_alone = 6;
// Under a smaller leaf, a few bad NICs can look like a bad switch.
constexpr std::size_t fewest_hosts_to_be_sure_of_a_leaf = 5;

// Who has met whom in one test between two hosts.
struct Meetings {
  std::map<std::size_t, std::set<std::size_t>> partners;
  std::map<std::size_t, std::set<std::size_t>> bad_partners;
  std::map<std::size_t, std::set<std::size_t>> new_partners;  // Those met in retests.
  std::set<std::size_t> good_hosts;
};

class RetestPlanner {
 public:
  RetestPlanner(const Run& run, const Standards& standards) : run_{run}, sites_{standards.sites()} {
    for (std::size_t index = 0; index < run.tasks.size(); ++index) {
      const Task& task = run.tasks[index];
      if (task.retest_of) retested_.insert(*task.retest_of);
      if (is_repeat(run, index)) repeated_.insert(*task.retest_of);
      if (is_repeat(run, index) && !standards.is_crowded(index)) repeated_alone_.insert(*task.retest_of);
      if (task.hosts.size() != 2 || is_uplink_flow(*task.test)) continue;
      const bool is_good = standards.is_judged(index) ? standards.is_clearly_good(index)
                                                      : run.results[index].status == Status::measured;
      note_meeting(task, task.retest_of && !is_repeat(run, index));
      Meetings& meetings = meetings_[task.test.get()];
      for (const std::size_t side : {0U, 1U}) {
        if (is_good) meetings.good_hosts.insert(task.hosts[side]);
        if (!is_good) meetings.bad_partners[task.hosts[side]].insert(task.hosts[1 - side]);
      }
    }
  }

  // The worst few first. If they do not confirm what the rest suggest, the rest have their turn.
  void confirm(const Diagnosis& diagnosis) {
    std::size_t count = 0;
    for (const Symptom& symptom : diagnosis.symptoms) {
      const bool is_needed = diagnosis.was_repeated() ? diagnosis.severity() < symptom.shortfall.severity
                                                      : count++ < first_repeats;
      if (is_needed) repeat(symptom.task);
    }
  }

  // It runs under the same load. Inside a host that is the host's other tests, unless they share nothing with
  // it. Between hosts it is the whole step, which shares uplinks.
  void repeat(std::size_t slow) {
    if (repeated_.contains(slow)) return;
    const std::vector<std::size_t>& hosts = run_.tasks[slow].hosts;
    Step step;
    for (const std::size_t index : step_of(slow)) {
      const Task& task = run_.tasks[index];
      const bool is_load = hosts.size() == 1 ? task.hosts == hosts : task.hosts.size() > 1;
      if (index != slow && run_.tasks[slow].test->shares_nothing) continue;
      if (!is_load || run_.results[index].status != Status::measured) continue;
      repeated_.insert(original_of(index));
      step.push_back({task.test, task.hosts, original_of(index)});
    }
    add(std::move(step));
  }

  // That tells a damaged path from one that only met other traffic.
  void try_alone(const Tasks& slow_in_a_crowd) {
    std::map<std::pair<std::string_view, int>, std::size_t> tried;
    for (const std::size_t index : slow_in_a_crowd) {
      const Task& task = run_.tasks[index];
      const auto [first, second] = sites_.sites_of(task).value_or(std::pair{0, 0});
      const std::size_t fewest =
          std::min(tried[{task.test->metric, first}]++, tried[{task.test->metric, second}]++);
      if (fewest >= most_tried_alone || !repeated_alone_.insert(index).second) continue;
      repeated_.insert(index);
      add({{task.test, task.hosts, index}});
    }
  }

  // With no fabric known, the worst paths each get a step to themselves.
  void try_alone(const Diagnosis& diagnosis) {
    if (!sites_.empty() || !diagnosis.is_in_paths() || diagnosis.severity() != Severity::fail) return;
    const auto is_known = [&](const Symptom& symptom) {
      return symptom.was_slow_alone || ran_alone(run_, symptom.task);
    };
    if (std::ranges::any_of(diagnosis.symptoms, is_known)) return;
    const std::size_t count =
        std::min(diagnosis.symptoms.size(), diagnosis.hosts().size() == 2 ? 1 : most_tried_alone);
    for (const Symptom& symptom : std::span{diagnosis.symptoms}.first(count)) {
      Step& step = lone_steps_.emplace_back();
      for (const std::size_t index : step_of(symptom.task)) {
        const Task& task = run_.tasks[index];
        if (task.hosts == run_.tasks[symptom.task].hosts && run_.results[index].status == Status::measured)
          step.push_back({task.test, task.hosts, original_of(index)});
      }
    }
  }

  // A host that has been slow with all its partners may only have met the wrong ones.
  void tell_apart(const Diagnosis& diagnosis) {
    const bool is_part = diagnosis.blame.shape == Shape::part;
    if (!diagnosis.severity() || diagnosis.is_in_switches() || (is_part && !diagnosis.was_repeated())) return;
    const std::vector<Component>& suspects = is_part ? diagnosis.blame.components : diagnosis.blame.uncleared;
    std::set<Component> waiting{suspects.begin(), suspects.end()};
    for (const Symptom& symptom : diagnosis.symptoms) {
      const Task& task = run_.tasks[symptom.task];
      for (const Component& end :
           task.hosts.size() == 2 ? route_of(run_.inventory, task).ends : std::vector<Component>{}) {
        if (waiting.erase(end) > 0) try_new_partners(end.host, symptom.task);
      }
    }
  }

  void try_new_partners(std::size_t host, std::size_t task) {
    // Its plan gives each GPU enough partners, and most hosts are out of its reach.
    if (is_between_trays(run_.tasks[task])) return;
    Meetings& meetings = meetings_[run_.tasks[task].test.get()];
    const std::set<std::size_t>& tried = meetings.new_partners[host];
    auto good = static_cast<std::size_t>(std::ranges::count_if(
        tried, [&](std::size_t partner) { return meetings.good_hosts.contains(partner); }));
    for (const std::size_t partner : candidates_for(host, meetings)) {
      if (good >= good_partners_wanted || tried.size() >= most_new_partners) return;
      if (partner == host || is_lost(run_, partner) || !meetings.partners.contains(partner) ||
          meetings.partners[host].contains(partner))
        continue;
      good += meetings.good_hosts.count(partner);
      pair_with(host, partner, task);
    }
  }

  // A collective that was skipped for a suspect host can run without the GPU that turned out to be at fault.
  void run_without_culprit(std::size_t skipped) {
    const Task& task = run_.tasks[skipped];
    if (task.test->elastic && run_.results[skipped].status == Status::not_run &&
        repeated_.insert(skipped).second)
      add({{task.test, task.hosts, skipped}});
  }

  // A collective that fails in one host runs again on its GPUs in pairs.
  void bisect(std::size_t failed) {
    const Task& task = run_.tasks[failed];
    const std::vector<int>& gpus = task.test->gpus;
    const bool is_collective = task.test->execution == Execution::worker_per_gpu && !is_soak(*task.test);
    if (!is_collective || task.hosts.size() > 1 || gpus.size() <= 2 || retested_.contains(failed)) return;
    for (const Pairs& round : pair_rounds(gpus.size(), 3)) {
      Step step;
      for (const auto& [first, second] : round) {
        Test pair = *task.test;
        pair.name += fmt::format("_on_gpu{}_gpu{}", gpus[first], gpus[second]);
        pair.gpus = {gpus[first], gpus[second]};
        pair.parts = {gpu_part(gpus[first]), gpu_part(gpus[second])};
        pair.elastic = false;
        pair.tolerance = Tolerance::unjudged;
        step.push_back({std::make_shared<const Test>(std::move(pair)), task.hosts, failed});
      }
      add(std::move(step));
    }
  }

  // A step holds the tests of one suite.
  std::vector<Step> finish() {
    std::vector<Step> steps;
    for (auto& [suite, queue] : queues_) std::ranges::move(queue.steps, std::back_inserter(steps));
    std::ranges::move(lone_steps_, std::back_inserter(steps));
    return steps;
  }

 private:
  struct Queue {
    std::vector<Step> steps;
    std::map<std::size_t, std::size_t> next_free_step;  // By host.
    std::map<int, std::size_t> next_free_uplinks;       // By site.
  };

  void note_meeting(const Task& task, bool is_new) {
    Meetings& meetings = meetings_[task.test.get()];
    for (const std::size_t side : {0U, 1U}) {
      meetings.partners[task.hosts[side]].insert(task.hosts[1 - side]);
      if (is_new) meetings.new_partners[task.hosts[side]].insert(task.hosts[1 - side]);
    }
  }

  // The likeliest to be on the host's own side of a bad uplink come first: a good host that is bad with one
  // of its bad partners, and its neighbours in the host list. With no good host, any new pair may turn one
  // up.
  std::vector<std::size_t> candidates_for(std::size_t host, Meetings& meetings) const {
    std::vector<std::size_t> candidates;
    for (const std::size_t partner : meetings.bad_partners[host]) {
      for (const std::size_t other : meetings.bad_partners[partner]) {
        if (candidates.empty() && meetings.good_hosts.contains(other) &&
            !meetings.partners[host].contains(other))
          candidates.push_back(other);
      }
    }
    if (const int site = sites_.site_of(whole_host(host)); site != Sites::unknown) {
      for (const Component& neighbour : sites_[site].ends) {
        if (meetings.good_hosts.contains(neighbour.host)) candidates.push_back(neighbour.host);
      }
    }
    candidates.insert(candidates.end(), {host - 1, host + 1});
    // Starting after the host spreads the retests over the good hosts, so that they can run side by side.
    auto good = meetings.good_hosts.upper_bound(host);
    for (std::size_t count = 0; count < std::min(meetings.good_hosts.size(), 2 * most_new_partners);
         ++count) {
      if (good == meetings.good_hosts.end()) good = meetings.good_hosts.begin();
      candidates.push_back(*good++);
    }
    return candidates;
  }

  // The tasks that ran at the same time, which the plan keeps together.
  Tasks step_of(std::size_t task) const {
    std::size_t first = task;
    while (first > 0 && run_.tasks[first - 1].step == run_.tasks[task].step) --first;
    Tasks tasks;
    for (std::size_t at = first; at < run_.tasks.size() && run_.tasks[at].step == run_.tasks[task].step; ++at)
      tasks.push_back(at);
    return tasks;
  }

  std::size_t original_of(std::size_t task) const {
    return is_repeat(run_, task) ? *run_.tasks[task].retest_of : task;
  }

  void pair_with(std::size_t host, std::size_t partner, std::size_t basis) {
    Step step;
    for (const std::size_t index : step_of(basis)) {
      const Task& task = run_.tasks[index];
      if (task.hosts != run_.tasks[basis].hosts || !meetings_[task.test.get()].partners.contains(partner))
        continue;
      if (task.test->nics.size() > 1) continue;  // It is made for these two hosts.
      step.push_back({task.test, {host, partner}, original_of(index)});
      note_meeting(step.back(), true);
    }
    add(std::move(step));
  }

  // Each host is in one set of retests at a time, and so are each leaf's uplinks.
  void add(Step tasks) {
    if (tasks.empty()) return;
    Queue& queue = queues_[tasks.front().test->suite];
    std::size_t step = 0;
    for (const Task& task : tasks) {
      for (const std::size_t host : task.hosts) step = std::max(step, queue.next_free_step[host]);
    }
    std::set<int> leaves;
    for (const Task& task : tasks) {
      if (!sites_.is_across_leaves(task)) continue;
      for (const std::size_t host : task.hosts) leaves.insert(sites_.site_of(whole_host(host)));
    }
    for (const int leaf : leaves) step = std::max(step, queue.next_free_uplinks[leaf]);
    for (const int leaf : leaves) queue.next_free_uplinks[leaf] = step + 1;
    queue.steps.resize(std::max(queue.steps.size(), step + 1));
    for (Task& task : tasks) {
      for (const std::size_t host : task.hosts) queue.next_free_step[host] = step + 1;
      queue.steps[step].push_back(std::move(task));
    }
  }

  const Run& run_;
  const Sites& sites_;
  std::set<std::size_t> retested_;
  std::set<std::size_t> repeated_;
  std::set<std::size_t> repeated_alone_;
  std::map<const Test*, Meetings> meetings_;
  std::map<std::string, Queue> queues_;
  std::vector<Step> lone_steps_;
};

}  // namespace

std::vector<Step> plan_retests(const Run& run, const Standards& standards,
                               const std::vector<Diagnosis>& diagnoses, const Cases& cases,
                               const std::vector<Gap>& gaps, const std::vector<std::size_t>& to_repeat) {
  RetestPlanner planner{run, standards};
  planner.try_alone(standards.slow_in_a_crowd());
  for (const std::size_t task : to_repeat) planner.repeat(task);
  for (const Diagnosis& diagnosis : diagnoses) {
    // A known cause needs no retest, unless it is a warning that the slow results would make a failure.
    const Case* cause = diagnosis.cause ? &cases[*diagnosis.cause] : nullptr;
    const auto is_worse = [&](const Symptom& symptom) {
      return symptom.shortfall.severity > cause->finding.severity;
    };
    if (cause == nullptr ||
        (cause->explains != every_resource && std::ranges::any_of(diagnosis.symptoms, is_worse)))
      planner.confirm(diagnosis);
    if (cause == nullptr) planner.tell_apart(diagnosis);
    if (cause == nullptr) planner.try_alone(diagnosis);
  }
  std::set<std::size_t> failed;
  std::set<std::size_t> with_a_known_culprit;
  for (const Case& found : cases) {
    const Finding& finding = found.finding;
    if (finding.severity != Severity::fail || !finding.host || finding.peer) continue;
    failed.insert(*finding.host);
    if (!finding.part.empty() && found.explains == every_resource) with_a_known_culprit.insert(*finding.host);
    if (finding.part.empty() && !finding.results.empty() && run.results[finding.results.front()].fault)
      planner.bisect(finding.results.front());
  }
  for (const Diagnosis& diagnosis : diagnoses) {
    if (diagnosis.hosts().size() == 1 && diagnosis.severity() == Severity::fail)
      failed.insert(diagnosis.hosts().front());
    // No partner can show a NIC working through a slow switch.
    if (diagnosis.blame.shape == Shape::leaf && diagnosis.severity() == Severity::fail &&
        diagnosis.hosts().size() >= fewest_hosts_to_be_sure_of_a_leaf)
      std::ranges::copy(diagnosis.hosts(), std::inserter(failed, failed.end()));
  }
  for (const Gap& gap : gaps) {
    if (failed.contains(gap.host)) continue;
    planner.try_new_partners(gap.host, gap.task);
    const auto has_culprit = [&](std::size_t host) { return with_a_known_culprit.contains(host); };
    if (std::ranges::any_of(run.tasks[gap.task].hosts, has_culprit)) planner.run_without_culprit(gap.task);
  }
  return planner.finish();
}

}  // namespace shakedown::judge
