#include "judge/diagnosis.hpp"

#include <array>
#include <tuple>

#include "judge/crowds.hpp"
#include "model/metrics.hpp"
#include "model/switch_blame.hpp"

namespace shakedown::judge {
namespace {

using Shape = Blame::Shape;

// Causes come before what they slow down.
constexpr std::array resources{Resource::hbm,       Resource::compute, Resource::host_memory, Resource::pcie,
                               Resource::peer_link, Resource::nic,     Resource::network,     Resource::none};
constexpr std::array spans{Span::parts,    Span::host,      Span::gpu_pair,
                           Span::nic_pair, Span::host_pair, Span::many_hosts};

// More slow paths than fit on a page are one finding.
constexpr std::size_t most_single_paths = 20;

using Kinds = std::set<std::pair<Bytes, std::string_view>>;
// Indexes of the diagnoses that concern each host.
using ByHost = std::map<std::size_t, std::vector<std::size_t>>;

bool has_host(const Task& task, std::size_t host) { return std::ranges::count(task.hosts, host) > 0; }

// A large copy by DMA in one direction, inside one host and with local memory: what any vendor's tool
// measures.
bool is_plain(const Task& task) {
  if (task.hosts.size() > 1) return false;
  const Rating rating = metric_of(*task.test).rating;
  return rating.setting == Rating::Setting::rated && task.test->bytes >= rating.least_size;
}

class Diagnoser {
 public:
  Diagnoser(const Run& run, const Standards& standards, const Cases& known,
            const std::set<std::size_t>& set_aside)
      : run_{run}, standards_{standards}, known_{known} {
    for (std::size_t index = 0; index < known.size(); ++index) {
      const Finding& finding = known[index].finding;
      if (!known[index].cut_off.empty()) {
        for (const std::size_t host : finding.hosts) under_bad_uplinks_[host].push_back(diagnoses_.size());
        diagnoses_.push_back({.blame = {Shape::uplinks, known[index].cut_off}, .cause = index});
      }
      if (!finding.host || known[index].explains.empty()) continue;
      by_host_[*finding.host].push_back(diagnoses_.size());
      diagnoses_.push_back(
          {.blame = {Shape::part, {component_of({*finding.host, finding.part})}}, .cause = index});
    }
    for (std::size_t task = 0; task < run.tasks.size(); ++task) {
      const std::optional<std::size_t>& original = run.tasks[task].retest_of;
      if (!original || !standards.is_judged(task)) continue;
      if (is_repeat(run, task)) repeats_[*original].push_back(task);
      if (!is_repeat(run, task)) is_slow_with_others_[*original] |= standards.assess(task).has_value();
    }
    for (std::size_t task = 0; task < run.tasks.size(); ++task) {
      if (auto symptom = symptom_of(task); symptom && !set_aside.contains(task))
        slow_[{span_of(run.tasks[task]), run.tasks[task].test->resource}].push_back(std::move(*symptom));
    }
  }

  std::vector<Diagnosis> finish() {
    for (const Span span : spans) {
      for (const Resource resource : resources) examine(span, resource);
    }
    std::erase_if(diagnoses_, [](const Diagnosis& diagnosis) { return diagnosis.symptoms.empty(); });
    for (Diagnosis& diagnosis : diagnoses_) sort_symptoms(diagnosis);
    join_paths(true, most_single_paths);
    join_paths(false, 1);
    return std::move(diagnoses_);
  }

 private:
  // The slow results that are traced together, and the observations that bear on them.
  struct Problem {
    std::vector<const Symptom*> symptoms;
    Kinds kinds;
    std::vector<Observation> observations;  // Those of the symptoms come first.
  };

  // A warning that does not repeat is noise.
  std::optional<Symptom> symptom_of(std::size_t task) const {
    const std::optional<Shortfall> shortfall = standards_.assess(task);
    if (!shortfall || is_repeat(run_, task)) return std::nullopt;
    Symptom symptom{task, *shortfall};
    if (const auto found = repeats_.find(task); found != repeats_.end()) symptom.repeats = found->second;
    if (const auto found = is_slow_with_others_.find(task); found != is_slow_with_others_.end())
      symptom.was_slow_with_others = found->second;
    for (const std::size_t repeat : symptom.repeats) {
      if (const auto again = standards_.assess(repeat))
        symptom.confirmed =
            std::max(symptom.confirmed, std::optional{std::min(again->severity, shortfall->severity)});
      if (ran_alone(run_, repeat) && !ran_alone(run_, task))
        symptom.was_slow_alone = symptom.was_slow_alone.value_or(false) || standards_.assess(repeat);
    }
    const bool is_noise =
        shortfall->severity == Severity::warn && !symptom.repeats.empty() && !symptom.confirmed;
    return is_noise ? std::nullopt : std::optional{std::move(symptom)};
  }

  void sort_symptoms(Diagnosis& diagnosis) const {
    std::ranges::stable_sort(diagnosis.symptoms, std::greater{}, [&](const Symptom& symptom) {
      const Task& task = run_.tasks[symptom.task];
      // A narrow, plain test of the first plan is the one that a vendor can repeat.
      return std::tuple{symptom.confirmed,      !symptom.repeats.empty(),     symptom.shortfall.severity,
                        !task.retest_of,        span_of(task) == Span::parts, is_plain(task),
                        symptom.shortfall.share};
    });
  }

  bool is_over_nvlink(std::size_t task) const {
    return standards_.domains().carried(run_.tasks[task], run_.results[task]);
  }

  Observation observe(std::size_t task, bool is_slow) const {
    return {.route = route_of(run_.inventory, run_.tasks[task]).ends,
            .is_bad = is_slow,
            .is_over_nvlink = is_over_nvlink(task)};
  }

  bool goes_through_switches(const Blame& blame, const Task& task) const {
    if (task.hosts.size() < 2 ||
        (blame.shape == Shape::uplinks && !standards_.sites().is_across_leaves(task)))
      return false;
    return std::ranges::any_of(task.hosts, [&](std::size_t host) {
      return std::ranges::any_of(
          std::ranges::equal_range(blame.components, host, {},
                                   [](const Component& end) { return std::size_t{end.host}; }),
          [&](const Component& end) { return crosses(run_.inventory, task, end); });
    });
  }

  bool lies_on(const Diagnosis& diagnosis, const Task& task) const {
    const Blame& blame = diagnosis.blame;
    const auto took_part = [&](const Component& component) { return has_host(task, component.host); };
    const auto is_crossed = [&](const Component& part) {
      return took_part(part) && crosses(run_.inventory, task, part);
    };
    if (diagnosis.span <= Span::host || blame.shape == Shape::part) {
      const bool is_wider = span_of(task) > diagnosis.span;
      return blame.shape == Shape::part || is_wider ? std::ranges::any_of(blame.components, is_crossed)
                                                    : false;
    }
    if (blame.shape == Shape::groups) {
      return std::ranges::count_if(
                 blame.groups, [&](const auto& group) { return std::ranges::any_of(group, took_part); }) > 1;
    }
    return blame.shape == Shape::path ? std::ranges::all_of(blame.components, took_part)
                                      : std::ranges::any_of(blame.uncleared, is_crossed);
  }

  // What is only a little wrong does not account for a failure that other parts share in.
  bool explains(const Diagnosis& diagnosis, const Symptom& symptom) const {
    const Task& task = run_.tasks[symptom.task];
    const Resource resource = task.test->resource;
    if (diagnosis.is_in_switches())
      return !is_over_nvlink(symptom.task) && goes_through_switches(diagnosis.blame, task);
    if (!diagnosis.cause) {
      return diagnosis.severity() >= symptom.shortfall.severity &&
             downstream_of(diagnosis.resource).contains(resource) && lies_on(diagnosis, task);
    }
    const Case& cause = known_[*diagnosis.cause];
    const bool is_enough = cause.finding.severity >= symptom.shortfall.severity || task.hosts.size() == 1 ||
                           cause.explains == every_resource;
    return is_enough && cause.explains.contains(resource) && lies_on(diagnosis, task);
  }

  bool is_explained(const Symptom& symptom, ByHost& candidates) {
    for (const std::size_t host : run_.tasks[symptom.task].hosts) {
      for (const std::size_t index : candidates[host]) {
        Diagnosis& diagnosis = diagnoses_[index];
        if (!explains(diagnosis, symptom)) continue;
        if (diagnosis.cause || diagnosis.severity() < symptom.shortfall.severity) {
          diagnosis.symptoms.push_back(symptom);
        } else {
          diagnosis.downstream.push_back(symptom.task);
        }
        return true;
      }
    }
    return false;
  }

  void examine(Span span, Resource resource) {
    const std::vector<Symptom>& slow = slow_[{span, resource}];
    if (span <= Span::host) {
      trace(span, resource, slow);
      return;
    }
    // Between hosts, each kind uses the network in its own way. The largest transfers say the most.
    std::map<Kinds::value_type, std::vector<Symptom>, std::greater<>> by_kind;
    for (const Symptom& symptom : slow) by_kind[kind_of(symptom.task)].push_back(symptom);
    for (const auto& [kind, symptoms] : by_kind) trace(span, resource, symptoms);
  }

  Kinds::value_type kind_of(std::size_t task) const {
    return {run_.tasks[task].test->bytes, standards_.kind_of(task)};
  }

  void trace(Span span, Resource resource, const std::vector<Symptom>& slow) {
    const auto problem_of = [&](const Task& task) { return span <= Span::host ? task.hosts.front() : 0; };
    std::unordered_map<std::size_t, Problem> problems;
    std::set<std::size_t> in_order;
    for (const Symptom& symptom : slow) {
      if (is_explained(symptom, by_host_)) continue;
      const Task& task = run_.tasks[symptom.task];
      Problem& problem = problems[*in_order.insert(problem_of(task)).first];
      problem.symptoms.push_back(&symptom);
      problem.kinds.insert(kind_of(symptom.task));
      problem.observations.push_back(observe(symptom.task, true));
    }
    // Only the kinds that were slow can clear: a fast latency says nothing about bandwidth.
    for (std::size_t index = 0; index < run_.tasks.size() && !problems.empty(); ++index) {
      const Task& task = run_.tasks[index];
      if (task.test->resource != resource || span_of(task) != span) continue;
      const auto problem = problems.find(problem_of(task));
      if (problem != problems.end() && problem->second.kinds.contains(kind_of(index)) &&
          standards_.is_clearly_good(index))
        problem->second.observations.push_back(observe(index, false));
    }
    for (const std::size_t key : in_order) adopt(problems.at(key), span, resource);
  }

  // A leaf that carries one kind of traffic at full speed is not why another is slow. That is its hosts'
  // doing.
  std::set<int> sound_sites(const Problem& problem, Span span) const {
    const Sites& sites = standards_.sites();
    std::set<int> sound;
    if (span != Span::nic_pair || sites.empty()) return sound;
    const double full_speed = 0.97 * problem.symptoms.front()->shortfall.expected;
    for (const Cohort& cohort : standards_.cohorts()) {
      if (cohort.metric.basis != Basis::nic_pair || problem.kinds.contains(kind_of(cohort.first_task)))
        continue;
      for (const std::size_t task : cohort.tasks) {
        if (run_.results[task].value < full_speed || !standards_.is_clearly_good(task)) continue;
        if (const auto ends = sites.sites_of(run_.tasks[task])) sound.insert({ends->first, ends->second});
      }
    }
    return sound;
  }

  void adopt(const Problem& problem, Span span, Resource resource) {
    std::vector<Blame> blames =
        localize(problem.observations, Trouble::slowness, standards_.sites(), sound_sites(problem, span));
    const bool nothing_works = problem.observations.size() == problem.symptoms.size();
    std::set<std::size_t> touched;
    for (Blame& blame : blames) {
      std::vector<std::size_t> observations = std::move(blame.observations);
      if (blame.shape != Shape::part && blame.shape != Shape::leaf && blame.shape != Shape::rail)
        std::erase_if(observations, [&](std::size_t at) {
          return is_explained(*problem.symptoms[at], under_bad_uplinks_);
        });
      if (observations.empty()) continue;
      const std::size_t index = diagnosis_for(std::move(blame), span, resource, nothing_works);
      for (const std::size_t observation : observations)
        diagnoses_[index].symptoms.push_back(*problem.symptoms[observation]);
      touched.insert(index);
    }
    for (const std::size_t index : touched) sort_symptoms(diagnoses_[index]);
  }

  // Trouble between hosts that the evidence cannot divide is one diagnosis, however many kinds show it.
  std::size_t diagnosis_for(Blame blame, Span span, Resource resource, bool nothing_works) {
    Diagnosis fresh{std::move(blame), span, resource};
    const Shape shape = fresh.blame.shape;
    std::vector<Component> place = fresh.blame.components;
    const std::vector<std::size_t> hosts = fresh.hosts();
    if (hosts.size() > 1 && shape == Shape::undecided)
      place = {whole_host(hosts.front()), whole_host(hosts.back())};
    if (hosts.size() > 1 && (shape == Shape::groups || (shape == Shape::undecided && hosts.size() > 2)))
      place = {};
    if (shape == Shape::rail && nothing_works) place = {};
    if (fresh.is_in_switches()) place = fresh.blame.switches;
    const Resource apart = hosts.size() > 1 ? Resource::network : resource;
    const auto [found, is_new] = by_place_.try_emplace({shape, apart, std::move(place)}, diagnoses_.size());
    for (const std::size_t host : hosts) {
      if (std::ranges::count(by_host_[host], found->second) == 0) by_host_[host].push_back(found->second);
    }
    if (is_new) {
      diagnoses_.push_back(std::move(fresh));
    } else {
      Blame& kept = diagnoses_[found->second].blame;
      add_to(kept.components, fresh.blame.components);
      add_to(kept.uncleared, fresh.blame.uncleared);
    }
    return found->second;
  }

  static void add_to(std::vector<Component>& components, const std::vector<Component>& more) {
    std::set<Component> all{components.begin(), components.end()};
    all.insert(more.begin(), more.end());
    components.assign(all.begin(), all.end());
  }

  // Replaces the failing paths between hosts, or else those that only warn, by one diagnosis if there are
  // many.
  void join_paths(bool failing, std::size_t most_apart) {
    const auto is_joined = [&](const Diagnosis& diagnosis) {
      return diagnosis.span > Span::host && diagnosis.paths.empty() && !diagnosis.is_in_switches() &&
             diagnosis.hosts().size() == 2 && (diagnosis.severity() == Severity::fail) == failing;
    };
    if (static_cast<std::size_t>(std::ranges::count_if(diagnoses_, is_joined)) <= most_apart) return;
    Diagnosis joined{.blame = {Shape::path}, .span = Span::host_pair, .resource = Resource::network};
    std::vector<Component> ends;
    std::vector<Component> uncleared;
    for (const Diagnosis& path : diagnoses_) {
      if (!is_joined(path)) continue;
      joined.paths.emplace_back(path.hosts()[0], path.hosts()[1]);
      joined.symptoms.insert(joined.symptoms.end(), path.symptoms.begin(), path.symptoms.end());
      joined.downstream.insert(joined.downstream.end(), path.downstream.begin(), path.downstream.end());
      ends.insert(ends.end(), path.blame.components.begin(), path.blame.components.end());
      uncleared.insert(uncleared.end(), path.blame.uncleared.begin(), path.blame.uncleared.end());
    }
    add_to(joined.blame.components, ends);
    add_to(joined.blame.uncleared, uncleared);
    sort_symptoms(joined);
    std::erase_if(diagnoses_, is_joined);
    diagnoses_.push_back(std::move(joined));
  }

  const Run& run_;
  const Standards& standards_;
  const Cases& known_;
  std::unordered_map<std::size_t, std::vector<std::size_t>> repeats_;
  std::unordered_map<std::size_t, bool> is_slow_with_others_;
  std::map<std::pair<Span, Resource>, std::vector<Symptom>> slow_;
  std::vector<Diagnosis> diagnoses_;
  ByHost by_host_;
  // These explain only what no part accounts for, since a lone flow may well pass a lost uplink by.
  ByHost under_bad_uplinks_;
  std::map<std::tuple<Shape, Resource, std::vector<Component>>, std::size_t> by_place_;
};

}  // namespace

bool is_repeat(const Run& run, std::size_t task) {
  const Task& retest = run.tasks[task];
  if (!retest.retest_of) return false;
  const Task& original = run.tasks[*retest.retest_of];
  return std::ranges::is_permutation(retest.hosts, original.hosts) &&
         retest.test->name == original.test->name;
}

std::optional<Severity> Diagnosis::severity() const {
  const Symptom& worst = symptoms.front();
  if (was_repeated()) return worst.confirmed;
  return worst.was_slow_with_others.value_or(true) ? std::optional{worst.shortfall.severity} : std::nullopt;
}

bool Diagnosis::is_only_in_crowds() const {
  return is_in_paths() && std::ranges::count(symptoms, true, &Symptom::was_slow_alone) == 0 &&
         std::ranges::count(symptoms, false, &Symptom::was_slow_alone) > 0;
}

std::vector<Diagnosis> diagnose(const Run& run, const Standards& standards, const Cases& known,
                                const std::set<std::size_t>& set_aside) {
  return Diagnoser{run, standards, known, set_aside}.finish();
}

}  // namespace shakedown::judge
