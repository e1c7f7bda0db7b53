#include "judge/coverage.hpp"

#include <string_view>

#include "judge/cabling.hpp"
#include "model/gpu_ends.hpp"
#include "model/route.hpp"

namespace shakedown::judge {
namespace {

// One partner that spoils a test is that partner's trouble. Two are likelier the host's own.
constexpr std::size_t fewest_cut_short = 2;

class Surveyor {
 public:
  Surveyor(const Run& run, const Standards& standards, const Cases& cases,
           const std::set<std::size_t>& excused)
      : run_{run}, standards_{standards}, excused_{excused}, is_suspect_(run.inventory.hosts.size(), false) {
    for (const Case& found : cases) {
      const Finding& finding = found.finding;
      if (finding.severity == Severity::fail && finding.host && !finding.peer)
        is_suspect_[*finding.host] = true;
      for (const std::size_t host : found.in_doubt) is_suspect_[host] = true;
    }
  }

  Coverage survey() {
    coverage_ = {std::vector(run_.inventory.hosts.size(), false), run_.took && !run_.inventory.hosts.empty()};
    for (std::size_t task = 0; task < run_.tasks.size(); ++task) {
      if (run_.results[task].status == Status::measured) note_success(task);
    }
    for (std::size_t task = 0; task < run_.tasks.size(); ++task) {
      if (!run_.tasks[task].retest_of && run_.results[task].status != Status::not_applicable)
        look_for_gaps(task);
    }
    for (const auto& [host, partners] : cut_short_with_) {
      if (partners.size() >= fewest_cut_short) coverage_.by_host[host] = false;
    }
    return std::move(coverage_);
  }

 private:
  using Work = std::pair<Component, std::string_view>;

  // Only a test of a pair shows the speed of one NIC or one GPU's NVLinks, so a result that its partner held
  // down does not count.
  bool shows_it_working(std::size_t task) const {
    if (run_.results[task].status != Status::measured) return false;
    const Span span = span_of(run_.tasks[task]);
    const auto shortfall =
        span == Span::nic_pair || span == Span::gpu_pair ? standards_.assess(task) : std::nullopt;
    return !shortfall || shortfall->severity != Severity::fail || excused_.contains(task);
  }

  // A test between trays is named for both its GPUs, and any partner will do for each.
  static Work work_of(const Task& task, std::size_t host) {
    if (is_between_trays(task)) return {gpu_end_on(task, host), task.test->metric};
    return {whole_host(host), task.test->name};
  }

  void note_success(std::size_t index) {
    const Task& task = run_.tasks[index];
    const bool worked_together = task.hosts.size() > 1 && shows_it_working(index);
    for (const std::size_t host : task.hosts) {
      coverage_.by_host[host] = run_.took.has_value();
      if (!worked_together) continue;
      done_.insert(work_of(task, host));
      if (task.test->execution == Execution::worker_per_gpu) has_used_the_network_.insert(host);
    }
  }

  void look_for_gaps(std::size_t index) {
    if (shows_it_working(index)) return;
    const Task& task = run_.tasks[index];
    const Result& result = run_.results[index];
    coverage_.is_whole = coverage_.is_whole && result.status == Status::measured;
    // It tests the switches. Its NICs have tests of their own.
    if (is_uplink_flow(*task.test)) return;
    const bool has_a_suspect =
        std::ranges::any_of(task.hosts, [&](std::size_t host) { return is_suspect_[host]; });
    const bool is_cut_short = result.status == Status::not_run && !has_a_suspect && !task.test->skip;
    for (const std::size_t host : task.hosts) {
      if (task.hosts.size() == 2 && is_cut_short)
        cut_short_with_[host].insert(task.hosts[task.hosts[0] == host ? 1 : 0]);
      // One bad host stops a collective for everyone, and adds no part that the others' pairs did not use.
      const bool is_excused = task.hosts.size() > 2 && has_a_suspect && has_used_the_network_.contains(host);
      if (is_excused || (task.hosts.size() > 1 && done_.contains(work_of(task, host)))) continue;
      coverage_.by_host[host] = false;
      if (task.hosts.size() == 2 && !task.test->skip && listed_.emplace(host, task.test->name).second)
        coverage_.gaps.push_back({host, index});
    }
  }

  const Run& run_;
  const Standards& standards_;
  const std::set<std::size_t>& excused_;
  std::vector<bool> is_suspect_;
  std::set<Work> done_;
  std::set<std::pair<std::size_t, std::string_view>> listed_;
  std::set<std::size_t> has_used_the_network_;
  std::map<std::size_t, std::set<std::size_t>> cut_short_with_;
  Coverage coverage_;
};

}  // namespace

Coverage find_coverage(const Run& run, const Standards& standards, const Cases& cases,
                       const std::set<std::size_t>& excused) {
  if (is_only_a_dump(run))
    return {std::vector(run.inventory.hosts.size(), run.took.has_value()), run.took.has_value()};
  return Surveyor{run, standards, cases, excused}.survey();
}

}  // namespace shakedown::judge
