#include "judge/signoff.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <ranges>

#include "core/error.hpp"
#include "core/text.hpp"
#include "judge/judge.hpp"
#include "judge/signoff/joint_fabric.hpp"
#include "judge/signoff/sifting.hpp"
#include "judge/signoff/standing_xids.hpp"
#include "judge/signoff/wrong_data.hpp"
#include "judge/uplink_flows.hpp"
#include "model/names.hpp"

namespace shakedown::judge {
namespace {

// What is left of a run once it has been sifted.
struct Remains {
  Reach reach;
  RunInfo info;
  std::optional<Seconds> took;
  std::vector<HostThen> hosts;
  std::vector<Finding> notes;
  Survivors survivors;
  StandingXids xids;
};

void refuse_unfit(const std::string& name, const Run& run) {
  if (!run.info.options.test_flip.empty())
    throw UsageError{name + " was made with --test-flip, which plants a fault", "leave it out"};
  if (run.info.source == Source::imported) {
    throw UsageError{name + " holds imported logs, which do not tell one part from its replacement",
                     "sign off runs only, and give logs to one `import`"};
  }
  if (!run.info.joined.empty()) {
    std::vector<std::string> names;
    names.reserve(run.info.joined.size());
    for (const Origin& origin : run.info.joined) names.push_back(printable(origin.name));
    throw UsageError{name + " is a sign-off itself, and has dropped evidence that may count again",
                     "name the runs that it joins in its place: " + join(names, " ")};
  }
  if (run.inventory.hosts.empty())
    throw UsageError{name + " ended before it knew its hosts", "leave it out, since it measured nothing"};
}

void refuse_misfit(const std::string& name, const RunInfo& info, const Remains& next) {
  const std::string next_name = printable(next.reach.name);
  if (info.source != next.info.source) {
    throw UsageError{fmt::format("{} is {}, and {} is {}", name, name_of(info.source), next_name,
                                 name_of(next.info.source)),
                     "leave the simulated runs out"};
  }
  if (info.started > next.info.started) {
    throw UsageError{fmt::format("{} started at {}, after {} at {}", name, printable(info.started), next_name,
                                 printable(next.info.started)),
                     "name the runs oldest first"};
  }
}

class Joiner {
 public:
  explicit Joiner(const JsonText& expectations)
      : expectations_{expectations}, is_stated_{!expectations.empty()} {}

  // Each run is older than those before it.
  void add(const std::string& name, Run run) {
    refuse_unfit(printable(name), run);
    if (!runs_.empty()) refuse_misfit(printable(name), run.info, runs_.back());
    agree_on_expectations(printable(name), run.info);
    run.info.options.partial = true;

    const std::vector<HostThen> hosts = delivery_.add(run);
    Remains& remains = runs_.emplace_back(Remains{{name, run, hosts}, run.info, run.took, hosts, run.notes});
    mark_repeated_hosts(remains);
    const PlacedRun placed{run, remains.hosts, remains.reach};
    const Judgement judgement = judge(run);
    wrong_data_.add(placed);
    remains.xids = StandingXids{run, judgement, remains.hosts};
    fabric_.add(run, hosts);
    for (const std::size_t host : run.lost_hosts) {
      if (hosts[host].is_latest) joined_.lost_hosts.push_back(hosts[host].id);
    }
    store_pair_speeds(run);
    remains.survivors = sift(placed, judgement, failed_later_, later_, later_loads_);
    later_.add(placed);
    later_loads_.add(placed);
    for (std::size_t host = 0; host < hosts.size(); ++host) {
      if (judgement.hosts[host] == Verdict::fail) failed_later_.insert(hosts[host].id);
    }
  }

  Run finish() {
    later_ = {};
    std::vector<Survivors*> survivors;
    std::vector<const Reach*> reaches;
    for (Remains& remains : runs_) {
      survivors.push_back(&remains.survivors);
      reaches.push_back(&remains.reach);
    }
    settle(survivors);
    JointReach reach = join_reaches(reaches, delivery_.inventory());
    for (const Remains& remains : runs_) add_unfinished_work(remains, reach.arrears);
    start(std::move(reach.options), reach.arrears.size());
    for (Remains& remains : runs_ | std::views::reverse) append(remains);
    append(reach.arrears);
    for (Finding note : delivery_.vacancies()) {
      note.host = index_of_[*note.host];
      joined_.notes.push_back(std::move(note));
    }
    std::ranges::move(wrong_data_.findings(joined_, delivery_, index_of_), std::back_inserter(joined_.notes));
    return std::move(joined_);
  }

 private:
  void mark_repeated_hosts(Remains& remains) const {
    for (const Remains& later : runs_) {
      if (&later == &remains || !later.took || !later.reach.covers(remains.reach)) continue;
      for (HostThen& host : remains.hosts) host.is_repeated |= later.reach.had(host.id, host.gpus);
    }
  }

  // A run that was cut short never came to its retests or its last counters, so none of its hosts is done.
  static void add_unfinished_work(const Remains& remains, std::vector<Arrear>& arrears) {
    if (remains.took) return;
    const Reach& reach = remains.reach;
    for (const HostThen& host : remains.hosts) {
      if (host.is_repeated) continue;
      arrears.push_back({host.id, reach.suites.empty() ? "run" : *reach.suites.begin(),
                         reach.name + " was cut short, and no later run has repeated it on this host"});
    }
  }

  // A retest that was given no order must not loosen the one that the others had.
  void agree_on_expectations(const std::string& name, RunInfo& info) {
    if (expectations_.empty()) expectations_ = info.expectations;
    if (!is_stated_ && !info.expectations.empty() && info.expectations.text() != expectations_.text())
      throw UsageError{name + " was held to other expectations than a later run", "choose one with --expect"};
    info.expectations = expectations_;
  }

  // Hosts take the order in which the runs first had them.
  void start(Options options, std::size_t arrears) {
    const RunInfo& newest = runs_.front().info;
    joined_.info = {.source = newest.source,
                    .started = runs_.back().info.started,
                    .options = std::move(options),
                    .expectations = expectations_};
    joined_.took = Seconds{0};
    index_of_.assign(delivery_.inventory().hosts.size(), SIZE_MAX);
    std::size_t hosts = 0;
    std::size_t tasks = arrears;
    for (const Remains& remains : runs_ | std::views::reverse) {
      for (const HostThen& host : remains.hosts) {
        if (index_of_[host.id] == SIZE_MAX) index_of_[host.id] = hosts++;
      }
      tasks += remains.survivors.size();
      std::vector<std::string>& whole = joined_.info.default_suites;
      if (!remains.info.default_suites.empty()) whole = remains.info.default_suites;
      // Older journals do not list the suites of a whole run.
      if (whole.empty() && remains.info.options.suites.empty())
        whole.assign(remains.reach.suites.begin(), remains.reach.suites.end());
    }
    joined_.inventory = delivery_.renumbered(index_of_);
    std::move(fabric_).give_to(joined_, index_of_);
    for (std::size_t& host : joined_.lost_hosts) host = index_of_[host];
    joined_.tasks.reserve(tasks);
    joined_.results.reserve(tasks);
  }

  std::size_t next_step() const { return joined_.tasks.empty() ? 0 : joined_.tasks.back().step + 1; }

  void append(Remains& remains) {
    const std::size_t first = joined_.tasks.size();
    std::vector<std::optional<std::size_t>> places;  // By a task's index in its own run.
    std::vector<bool> speaks_of(index_of_.size(), false);
    std::optional<std::size_t> own_step;
    for (Survivors& left = remains.survivors; !left.empty(); left.pop_front()) {
      auto& [task, result, index, is_good, standing, partners] = left.front();
      if (task.retest_of) {
        task.retest_of = *task.retest_of < places.size() ? places[*task.retest_of] : std::nullopt;
        // A retest that stands alone is evidence if it ran, and was never owed if it did not.
        if (!task.retest_of && result.status == Status::not_run) continue;
      }
      const bool is_new_step = std::exchange(own_step, task.step) != task.step;
      task.step = is_new_step ? next_step() : joined_.tasks.back().step;
      for (std::size_t& host : task.hosts) {
        speaks_of[host] = true;
        host = index_of_[host];
      }
      for (Suspect& suspect : result.suspects) suspect.host = index_of_[suspect.host];
      if (index != SIZE_MAX) {
        places.resize(index + 1);
        places[index] = joined_.tasks.size();
      }
      joined_.tasks.push_back(std::move(task));
      joined_.results.push_back(std::move(result));
    }
    const std::size_t count = joined_.tasks.size() - first;
    joined_.info.joined.push_back({remains.reach.name, remains.info.command, remains.info.started,
                                   remains.took, remains.hosts.size(), first, count});
    *joined_.took += remains.took.value_or(Seconds{0});
    remains.xids.append_to(joined_, index_of_, places);
    const bool is_superseded = std::ranges::all_of(remains.hosts, &HostThen::is_repeated);
    for (Finding& note : remains.notes) {
      if (note.host ? still_holds(note, remains.hosts[*note.host], speaks_of) : !is_superseded)
        append(std::move(note), remains, places);
    }
  }

  // A failure that belongs to no test stands until its host has been through all of that run's work again.
  static bool still_holds(const Finding& note, const HostThen& host, const std::vector<bool>& speaks_of) {
    return !host.is_repeated && (note.severity == Severity::fail || host.is_latest || speaks_of[host.id]);
  }

  void append(Finding note, const Remains& remains, const std::vector<std::optional<std::size_t>>& places) {
    for (std::optional<std::size_t>* host : {&note.host, &note.peer}) {
      if (*host) *host = index_of_[remains.hosts[**host].id];
    }
    for (std::size_t& host : note.hosts) host = index_of_[remains.hosts.at(host).id];
    std::vector<std::size_t> results;
    for (const std::size_t task : note.results) {
      if (task < places.size() && places[task]) results.push_back(*places[task]);
    }
    note.results = std::move(results);
    note.message = fmt::format("in {}: {}", remains.reach.name, note.message);
    if (note.severity == Severity::fail)
      note.fix += "; to clear this, repeat that run's suites and options here, and add the new run";
    joined_.notes.push_back(std::move(note));
  }

  void append(const std::vector<Arrear>& arrears) {
    const std::size_t step = next_step();
    for (const Arrear& arrear : arrears) {
      joined_.tasks.push_back(
          {std::make_shared<const Test>(Test{.suite = arrear.suite, .name = arrear.suite}),
           {index_of_[arrear.host]},
           std::nullopt,
           step});
      joined_.results.push_back({.reason = arrear.reason});
    }
  }

  JsonText expectations_;
  bool is_stated_;
  Delivery delivery_;
  std::deque<Remains> runs_;  // Newest first.
  LaterResults later_;
  LaterLoads later_loads_;
  std::set<std::size_t> failed_later_;
  WrongDataRecord wrong_data_;
  JointFabric fabric_;
  std::vector<std::size_t> index_of_;  // A host's index in the joined run, by its id.
  Run joined_;
};

}  // namespace

Run join_runs(const std::vector<std::string>& names, const std::function<Run(std::size_t)>& load,
              const JsonText& expectations) {
  if (names.empty()) throw UsageError{"there is no run to sign off", "name their directories, oldest first"};
  Joiner joiner{expectations};
  for (std::size_t index = names.size(); index-- > 0;) joiner.add(names[index], load(index));
  return joiner.finish();
}

}  // namespace shakedown::judge
