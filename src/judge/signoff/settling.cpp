#include <map>

#include "judge/signoff/sifting.hpp"
#include "model/gpu_ends.hpp"

namespace shakedown::judge {
namespace {

using Standing = Survivor::Standing;

// The hosts that have been seen working under each load. As for the judge, a collective adds no part that
// another of its suite did not use.
class SeenWorking {
 public:
  void add(const Task& task) {
    if (!is_between_trays(task))
      return hosts_for(task, task.hosts.front()).insert(task.hosts.begin(), task.hosts.end());
    for (const std::size_t host : task.hosts) hosts_for(task, host).insert(host);
  }

  std::vector<std::size_t> lacking(const Survivor& outdated) {
    std::vector<std::size_t> hosts = outdated.partners;
    std::erase_if(hosts, [&](std::size_t host) { return hosts_for(outdated.task, host).contains(host); });
    return hosts;
  }

 private:
  std::set<std::size_t>& hosts_for(const Task& task, std::size_t host) {
    const Test& test = *task.test;
    const bool is_collective = uses_gpus(test) && test.gpus.empty();
    return by_load_[is_collective ? load_of({.suite = test.suite}) : load_on(task, host)];
  }

  std::map<Load, std::set<std::size_t>> by_load_;
};

// In place of a bad result, a task that did not run for each partner that has nothing better.
void replace_bad_results(Survivors& survivors, SeenWorking& seen) {
  Survivors settled;
  for (; !survivors.empty(); survivors.pop_front()) {
    Survivor& survivor = survivors.front();
    if (survivor.standing == Standing::current) {
      settled.push_back(std::move(survivor));
      continue;
    }
    if (survivor.standing != Standing::outdated || survivor.task.retest_of) continue;
    for (const std::size_t host : seen.lacking(survivor)) {
      settled.push_back({{survivor.task.test, {host}, std::nullopt, survivor.task.step},
                         {.reason = "this host has had the test only with a partner that was at fault"},
                         SIZE_MAX});
    }
  }
  survivors = std::move(settled);
}

}  // namespace

void settle(const std::vector<Survivors*>& runs) {
  SeenWorking seen;
  for (const Survivors* survivors : runs) {
    for (const Survivor& one : *survivors) {
      if (one.is_good && one.standing == Standing::current && one.task.hosts.size() > 1) seen.add(one.task);
    }
  }
  for (Survivors* survivors : runs) {
    for (Survivor& one : *survivors) {
      if (!one.is_good || one.standing != Standing::outdated) continue;
      one.standing = seen.lacking(one).empty() ? Standing::dropped : Standing::current;
      if (one.standing == Standing::current) seen.add(one.task);
    }
  }
  for (Survivors* survivors : runs) replace_bad_results(*survivors, seen);
}

}  // namespace shakedown::judge
