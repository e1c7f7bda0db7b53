#include <fmt/core.h>

#include "core/text.hpp"
#include "judge/checks.hpp"

namespace shakedown::judge {
namespace {

const char* fix_for(Kind kind, const std::string& part) {
  if (part.starts_with("numa")) return "drain the host and test that node's DIMMs";
  if (!part.starts_with("gpu")) return "drain the host, and check its kernel log and its network links";
  if (kind == Kind::corrupt)
    return "drain the host and have this GPU replaced; passing another run does not clear it";
  if (kind == Kind::hang)
    return "drain the host, and check its kernel log for Xid lines and its ACS and IOMMU settings";
  return "drain the host, and send the vendor the Xid lines of its kernel log";
}

class Tracer {
 public:
  Tracer(const Run& run, Cases& cases) : run_{run}, cases_{cases} {
    for (std::size_t task = 0; task < run.tasks.size(); ++task) {
      if (run.results[task].fault) open_.insert(task);
    }
    for (const std::size_t task : open_) {
      for (const Suspect& suspect : suspects_of(task)) tasks_of_[suspect].push_back(task);
    }
  }

  void trace() {
    // A part that failed alone is certain.
    for (const std::size_t task : std::set{open_}) {
      if (open_.contains(task) && suspects_of(task).size() == 1) blame(suspects_of(task).front());
    }
    // Then whichever failed with two different partners, the most often first.
    std::vector<std::pair<std::size_t, Suspect>> by_count;
    by_count.reserve(tasks_of_.size());
    for (const auto& [suspect, tasks] : tasks_of_) by_count.emplace_back(partners_of(suspect), suspect);
    std::stable_sort(by_count.begin(), by_count.end(),
                     [](const auto& left, const auto& right) { return left.first > right.first; });
    for (const auto& [count, suspect] : by_count) {
      if (count >= 2 && partners_of(suspect) >= 2 && !went_on_working(suspect)) blame(suspect);
    }
    // Wrong data inside a host was found in the part that is listed first.
    for (const std::size_t task : std::set{open_}) {
      const std::vector<Suspect> suspects = suspects_of(task);
      const bool in_one_host = suspects.size() == 2 && suspects[0].host == suspects[1].host &&
                               run_.tasks[task].test->execution == Execution::one_worker;
      if (in_one_host && open_.contains(task) && run_.results[task].fault == Kind::corrupt)
        blame(suspects.front());
    }
    list_the_rest();
  }

 private:
  std::vector<Suspect> suspects_of(std::size_t task) const {
    std::vector<Suspect> suspects = run_.results[task].suspects;
    for (std::size_t at = 0; run_.results[task].suspects.empty() && at < run_.tasks[task].hosts.size(); ++at)
      suspects.push_back({run_.tasks[task].hosts[at]});
    // When every GPU of two hosts is stuck, the suspects are the hosts.
    if (suspects.size() > 2 && run_.tasks[task].hosts.size() == 2 &&
        suspects.front().host != suspects.back().host) {
      return {{suspects.front().host}, {suspects.back().host}};
    }
    return suspects;
  }

  std::size_t partners_of(const Suspect& suspect) const {
    std::set<Suspect> partners;
    for (const std::size_t task : tasks_of_.at(suspect)) {
      const std::vector<Suspect> suspects = suspects_of(task);
      if (open_.contains(task) && suspects.size() == 2)
        partners.insert(suspects[suspects[0] == suspect ? 1 : 0]);
    }
    // A GPU is met with each NUMA node, and that says nothing against either.
    if (suspect.part.starts_with("gpu"))
      std::erase_if(partners, [](const Suspect& partner) { return partner.part.starts_with("numa"); });
    return partners.size();
  }

  // A host that afterwards did the same test with more partners than it failed with is not down.
  bool went_on_working(const Suspect& suspect) const {
    const std::size_t first = tasks_of_.at(suspect).front();
    if (run_.tasks[first].hosts.size() != 2) return false;
    std::size_t worked = 0;
    for (std::size_t task = first; task < run_.tasks.size(); ++task) {
      const Task& later = run_.tasks[task];
      const bool took_part =
          later.hosts.size() == 2 && (later.hosts[0] == suspect.host || later.hosts[1] == suspect.host);
      if (took_part && later.test->name == run_.tasks[first].test->name &&
          run_.results[task].status == Status::measured)
        ++worked;
    }
    return worked > partners_of(suspect);
  }

  std::string describe(const std::vector<std::size_t>& tasks) const {
    const std::string more = tasks.size() > 1 ? fmt::format(" ({} more failed alike)", tasks.size() - 1) : "";
    const Result& first = run_.results[tasks.front()];
    const char* what = first.fault == Kind::corrupt ? "wrong data"
                       : first.fault == Kind::hang  ? "a hang"
                                                    : "a crash";
    return fmt::format("{} in {}{}: {}", what, run_.tasks[tasks.front()].test->name, more,
                       first.reason.substr(0, first.reason.find(". Fix: ")));
  }

  void blame(const Suspect& culprit) {
    std::map<Kind, std::vector<std::size_t>> by_kind;
    for (const Suspect& listed : {culprit, Suspect{culprit.host}}) {
      for (const std::size_t task : tasks_of_[listed]) {
        const bool is_its_own = listed == culprit || suspects_of(task).size() > 1;
        if (is_its_own && open_.erase(task) > 0) by_kind[*run_.results[task].fault].push_back(task);
      }
    }
    for (auto& [kind, tasks] : by_kind) {
      std::stable_sort(tasks.begin(), tasks.end(), [&](std::size_t left, std::size_t right) {
        return suspects_of(left).size() < suspects_of(right).size();
      });
      cases_.push_back({.finding = {Severity::fail, kind, culprit.host, culprit.part, std::nullopt,
                                    describe(tasks), fix_for(kind, culprit.part), tasks},
                        .explains = every_resource});
    }
  }

  void list_the_rest() {
    std::map<std::pair<Kind, std::vector<Suspect>>, std::vector<std::size_t>> groups;
    for (const std::size_t task : open_) {
      std::vector<Suspect> suspects = suspects_of(task);
      std::sort(suspects.begin(), suspects.end());
      groups[{*run_.results[task].fault, suspects}].push_back(task);
    }
    for (const auto& [key, tasks] : groups) {
      std::vector<std::string> names;
      std::set<std::size_t> hosts;
      for (const Suspect& suspect : key.second) {
        names.emplace_back(trim(run_.inventory.hosts[suspect.host].name + " " + suspect.part));
        hosts.insert(suspect.host);
      }
      Case found{
          .finding = {.severity = Severity::fail,
                      .kind = key.first,
                      .message = fmt::format("{}; the evidence does not single out one of {}",
                                             describe(tasks), join_some(names, 8)),
                      .fix = "check the suspects' kernel logs, and run each again with a known good partner",
                      .results = tasks},
          .in_doubt = {hosts.begin(), hosts.end()}};
      if (hosts.size() <= 2) found.finding.host = *hosts.begin();
      if (hosts.size() == 2) found.finding.peer = *hosts.rbegin();
      cases_.push_back(std::move(found));
    }
  }

  const Run& run_;
  Cases& cases_;
  std::set<std::size_t> open_;  // Failed tasks that nothing explains yet.
  std::map<Suspect, std::vector<std::size_t>> tasks_of_;
};

}  // namespace

void check_faults(const Run& run, Cases& cases) { Tracer{run, cases}.trace(); }

}  // namespace shakedown::judge
