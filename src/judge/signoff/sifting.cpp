#include "judge/signoff/sifting.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "model/result_readings.hpp"
#include "model/route.hpp"
#include "model/sites.hpp"

namespace shakedown::judge {
namespace {

using Standing = Survivor::Standing;

class Sifter {
 public:
  Sifter(const PlacedRun& placed, const Judgement& judgement, const std::set<std::size_t>& failed_later,
         LaterResults& later, const LaterLoads& later_loads)
      : placed_{placed},
        run_{placed.run},
        judgement_{judgement},
        failed_later_{failed_later},
        later_{later},
        repeated_flows_{later_loads.repeated_flows(placed)},
        is_gone_(run_.tasks.size(), false) {
    // Failures come first, and keep the results that they cite.
    for (const Finding& finding : judgement.findings) {
      if (finding.host && !finding.peer) {
        std::vector<Component>& failed = failed_parts_[*finding.host];
        if (finding.severity == Severity::fail) failed.push_back(component_of({*finding.host, finding.part}));
      }
      if (finding.kind == Kind::setup) continue;
      for (const std::size_t task : finding.results) {
        cited_by_.try_emplace(task, &finding);
        if (finding.kind == Kind::errors && finding.severity == Severity::fail && !has_changed(finding))
          counted_errors_.insert(task);
      }
    }
  }

  Survivors finish() {
    for (std::size_t task = 0; task < run_.tasks.size(); ++task) {
      if (is_made_up_for(task)) {
        is_gone_[task] = true;
      } else if (run_.tasks[task].hosts.size() == 1) {
        sift_in_host(task);
      } else if (is_uplink_flow(*run_.tasks[task].test)) {
        sift_uplink_flow(task);
      } else {
        sift_between_hosts(task);
      }
    }
    return std::move(survivors_);
  }

 private:
  bool has_changed(const Finding& finding) const {
    return finding.host && std::ranges::count(placed_.hosts[*finding.host].changed,
                                              component_of({*finding.host, finding.part})) > 0;
  }

  const Finding* finding_of(std::size_t task) const {
    const auto found = cited_by_.find(task);
    return found == cited_by_.end() ? nullptr : found->second;
  }

  // Such a result may be slow and yet pass, when most of its peers were slow too.
  bool has_a_failed_end(const Task& task) const {
    const auto is_crossed = [&](const Component& part) { return crosses(run_.inventory, task, part); };
    return task.hosts.size() > 1 && std::ranges::any_of(task.hosts, [&](std::size_t host) {
             const auto failed = failed_parts_.find(host);
             return failed != failed_parts_.end() && std::ranges::any_of(failed->second, is_crossed);
           });
  }

  bool is_good(std::size_t task) const {
    const Result& result = run_.results[task];
    const TightestCheck& tightest = judgement_.tightest[task];
    return result.status == Status::measured && !result.reduced && finding_of(task) == nullptr &&
           (tightest.check < 0 || tightest.margin >= 0) && !has_a_failed_end(run_.tasks[task]);
  }

  std::optional<Component> changed_part(std::size_t task, std::size_t host) const {
    if (run_.results[task].status == Status::not_applicable) return std::nullopt;
    return changed_part_in(run_.inventory, run_.tasks[task], placed_.hosts[host]);
  }

  Survivor& keep(std::size_t index, bool is_good) {
    Survivor& kept = survivors_.emplace_back(Survivor{run_.tasks[index], {}, index, is_good});
    kept.result = std::move(placed_.run.results[index]);
    const std::size_t first = kept.task.hosts.front();
    if (!placed_.hosts[first].is_latest)
      store_start_states(*kept.task.test, kept.result, run_.inventory.hosts[first]);
    for (std::size_t& host : kept.task.hosts) host = placed_.hosts[host].id;
    for (Suspect& suspect : kept.result.suspects) suspect.host = placed_.hosts[suspect.host].id;
    return kept;
  }

  void leave_unmeasured(std::size_t index, const Component& part) {
    const Task& task = run_.tasks[index];
    const std::size_t id = placed_.hosts[part.host].id;
    if (task.retest_of || !unmeasured_.emplace(id, task.test.get()).second) return;
    survivors_.push_back({{task.test, {id}, std::nullopt, task.step},
                          {.reason = fmt::format("{} has changed since {}, and has not had this test again",
                                                 place_of(run_.inventory, part), placed_.reach.name)},
                          SIZE_MAX});
  }

  // A later run may plan other pairs and tests than those that this one never came to.
  bool is_made_up_for(std::size_t index) const {
    return run_.results[index].status == Status::not_run &&
           std::ranges::all_of(run_.tasks[index].hosts,
                               [&](std::size_t host) { return placed_.hosts[host].is_repeated; });
  }

  // Counters cover a whole run, so only all its work done again can show that errors have stopped.
  void sift_in_host(std::size_t index) {
    const Task& task = run_.tasks[index];
    is_gone_[index] = task.retest_of ? is_gone_[*task.retest_of]
                                     : later_.replaces(placed_, index, counted_errors_.contains(index));
    if (is_gone_[index]) return;
    if (const auto part = changed_part(index, task.hosts.front())) {
      is_gone_[index] = true;
      leave_unmeasured(index, *part);
    } else {
      keep(index, is_good(index));
    }
  }

  // A later run seldom pairs hosts as a retest did, so the retest goes with the result that it confirmed.
  bool only_confirmed_what_is_gone(std::size_t index) const {
    const std::optional<std::size_t>& original = run_.tasks[index].retest_of;
    return original && is_gone_[*original] && !is_good(index) &&
           (finding_of(index) == nullptr || finding_of(index) == finding_of(*original));
  }

  // Whether news of this host puts a bad result out of date. A bad rail shows with any partner, but a bad
  // path only between the same hosts.
  bool hangs_on(std::size_t index, std::size_t host) const {
    if (const Finding* finding = finding_of(index)) {
      if (finding->component)
        return finding->component->kind == ComponentKind::rail ||
               finding->component->kind == ComponentKind::nvlink_domain;
      return !finding->peer && finding->host == host;
    }
    const Result& result = run_.results[index];
    return judgement_.hosts[host] == Verdict::fail ||
           (result.status == Status::measured && judgement_.hosts[host] != Verdict::pass &&
            failed_parts_.contains(host));
  }

  // A test that a dead part kept from running, such as a port that was down, is planned differently once the
  // part works. So any run that repeats all of this one's work on the host stands in for it.
  bool has_been_retested(std::size_t index, std::size_t host) {
    return later_.has_retested(placed_, index, host) ||
           (run_.results[index].status == Status::not_run && placed_.hosts[host].is_repeated &&
            hangs_on(index, host));
  }

  void sift_between_hosts(std::size_t index) {
    is_gone_[index] = later_.replaces(placed_, index, false) || only_confirmed_what_is_gone(index);
    if (is_gone_[index]) return;
    const std::vector<std::size_t>& hosts = run_.tasks[index].hosts;
    const bool was_good = is_good(index);
    const bool could_clear =
        hosts.size() == 2 && run_.results[index].status == Status::measured && finding_of(index) == nullptr;
    bool is_outdated = false;
    bool is_belied = false;  // It would clear a host that has since failed.
    std::vector<std::size_t> partners;
    for (const std::size_t host : hosts) {
      const bool was_retested = has_been_retested(index, host);
      const std::optional<Component> part = changed_part(index, host);
      if (!part && !was_retested) {
        partners.push_back(host);
        continue;
      }
      if (!was_retested) leave_unmeasured(index, *part);
      is_belied |= could_clear && failed_later_.contains(placed_.hosts[host].id);
      is_outdated |= is_belied || (was_good ? part.has_value() : hangs_on(index, host));
    }
    Survivor& kept = keep(index, was_good && !is_belied);
    if (!is_outdated) return;
    kept.standing = Standing::outdated;
    for (const std::size_t host : partners) {
      // A partner that passed is not made to pay for the other host's trouble.
      if (kept.is_good || judgement_.hosts[host] != Verdict::pass)
        kept.partners.push_back(placed_.hosts[host].id);
    }
  }

  // Whether later news of this host puts an end to a flow that failed or did not run. A fault that showed
  // only in flows takes a flow to clear.
  bool clears_flow(std::size_t index, std::size_t host) {
    const bool is_repeated = placed_.hosts[host].is_repeated;
    if (!run_.results[index].fault) return is_repeated;
    const Finding* finding = finding_of(index);
    const bool showed_elsewhere =
        finding != nullptr && std::ranges::any_of(finding->results, [&](std::size_t task) {
          return !is_uplink_flow(*run_.tasks[task].test);
        });
    return hangs_on(index, host) && ((is_repeated && showed_elsewhere) || changed_part(index, host) ||
                                     later_.has_retested(placed_, index, host));
  }

  // A flow tests the switches, so a new GPU or NIC neither owes one nor outdates one.
  void sift_uplink_flow(std::size_t index) {
    const auto clears = [&](std::size_t host) { return clears_flow(index, host); };
    is_gone_[index] = run_.results[index].status == Status::measured
                          ? repeated_flows_.contains(index)
                          : later_.replaces(placed_, index, false) || only_confirmed_what_is_gone(index) ||
                                std::ranges::any_of(run_.tasks[index].hosts, clears);
    if (!is_gone_[index]) keep(index, is_good(index));
  }

  const PlacedRun& placed_;
  const Run& run_;
  const Judgement& judgement_;
  const std::set<std::size_t>& failed_later_;
  LaterResults& later_;
  std::set<std::size_t> repeated_flows_;
  std::unordered_map<std::size_t, const Finding*> cited_by_;
  std::set<std::size_t> counted_errors_;
  std::map<std::size_t, std::vector<Component>> failed_parts_;  // For each host with a finding.
  std::vector<bool> is_gone_;
  std::set<std::pair<std::size_t, const Test*>> unmeasured_;
  Survivors survivors_;
};

}  // namespace

Survivors sift(const PlacedRun& placed, const Judgement& judgement, const std::set<std::size_t>& failed_later,
               LaterResults& later, const LaterLoads& later_loads) {
  return Sifter{placed, judgement, failed_later, later, later_loads}.finish();
}

}  // namespace shakedown::judge
