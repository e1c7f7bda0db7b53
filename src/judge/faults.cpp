#include "judge/faults.hpp"

#include <fmt/core.h>

#include <string_view>

#include "core/error.hpp"
#include "core/text.hpp"
#include "judge/placing.hpp"
#include "model/gpu_ends.hpp"
#include "model/is_soak.hpp"
#include "model/nvlink_domains.hpp"
#include "model/route.hpp"
#include "model/suspects.hpp"
#include "model/switch_blame.hpp"
#include "model/typed_readings.hpp"

namespace shakedown::judge {
namespace {

using Shape = Blame::Shape;
using Tasks = std::vector<std::size_t>;

const char* fix_for_part(Kind kind, ComponentKind part) {
  if (part == ComponentKind::numa) return "drain the host and test that node's DIMMs";
  if (part == ComponentKind::nic)
    return "drain the host, and have this adapter and its PCIe path to the GPU checked; passing another run "
           "does not clear it";
  if (part != ComponentKind::gpu) return "drain the host, and check its kernel log and its network links";
  if (kind == Kind::corrupt)
    return "drain the host and have this GPU replaced; passing another run does not clear it";
  if (kind == Kind::hang)
    return "drain the host, and check its kernel log for Xid lines and its ACS and IOMMU settings";
  return "drain the host, and send the vendor the Xid lines of its kernel log";
}

bool is_host_memory(const Component& part) { return part.kind == ComponentKind::numa; }

class Tracer {
 public:
  Tracer(const Run& run, Cases& cases)
      : run_{run}, sites_{run.inventory}, domains_{run.inventory}, cases_{cases} {
    for (std::size_t task = 0; task < run.tasks.size(); ++task) {
      if (run.results[task].fault) open_.emplace(task, suspects_of(run.tasks[task], run.results[task]));
    }
  }

  // A culprit that a narrow test shows also accounts for the wider tests that it took part in.
  void trace() {
    trace_where([&](std::size_t task) {
      return open_.at(task).size() == 1 && open_.at(task)[0].kind != ComponentKind::host;
    });
    trace_where([&](std::size_t task) { return span_of(run_.tasks[task]) == Span::parts; });
    trace_where([&](std::size_t task) { return run_.tasks[task].hosts.size() == 1; });
    trace_where([&](std::size_t task) { return is_between_trays(run_.tasks[task]); });
    trace_where([&](std::size_t task) { return !run_.tasks[task].test->nics.empty(); });
    trace_where([&](std::size_t task) { return span_of(run_.tasks[task]) == Span::nic_pair; });
    trace_where([&](std::size_t task) { return run_.tasks[task].hosts.size() == 2; });
    trace_where([](std::size_t /*task*/) { return true; });
    for (const auto& [blame, tasks] : traced_) add_cases(blame, tasks);
  }

 private:
  struct Problem {
    Tasks failed;
    std::set<std::string_view> metrics;
    std::vector<Observation> observations;  // Those of the failed tasks come first.
  };

  // Logs have no steps, so their order stands in for time.
  std::size_t time_of(std::size_t task) const {
    return run_.info.source == Source::imported ? task : run_.tasks[task].step;
  }

  bool is_over_nvlink(std::size_t task) const {
    return domains_.carried(run_.tasks[task], run_.results[task]);
  }

  // Each host's own tests are a problem apart, and all that go between hosts are one more.
  std::size_t problem_of(std::size_t task) const {
    const std::vector<std::size_t>& hosts = run_.tasks[task].hosts;
    return hosts.size() == 1 ? hosts.front() : SIZE_MAX;
  }

  template <typename Filter>
  void trace_where(Filter is_wanted) {
    std::map<std::size_t, Problem> problems;
    for (const auto& [task, suspects] : open_) {
      if (!is_wanted(task)) continue;
      Problem& problem = problems[problem_of(task)];
      problem.failed.push_back(task);
      problem.metrics.insert(run_.tasks[task].test->metric);
      problem.observations.push_back({suspects, true, time_of(task), is_over_nvlink(task)});
    }
    for (std::size_t task = 0; task < run_.tasks.size() && !problems.empty(); ++task) {
      const auto problem = problems.find(problem_of(task));
      const Result& result = run_.results[task];
      if (problem != problems.end() && result.status == Status::measured && !result.reduced &&
          problem->second.metrics.contains(run_.tasks[task].test->metric))
        problem->second.observations.push_back(
            {suspects_of(run_.tasks[task], result), false, time_of(task), is_over_nvlink(task)});
    }
    const std::size_t first_new = traced_.size();
    for (const auto& [key, problem] : problems) {
      for (Blame& blame : localize(problem.observations, Trouble::fault, sites_)) {
        Tasks tasks;
        for (const std::size_t observation : blame.observations) tasks.push_back(problem.failed[observation]);
        for (const std::size_t task : tasks) open_.erase(task);
        Tasks& all = tasks_of(std::move(blame));
        all.insert(all.end(), tasks.begin(), tasks.end());
      }
    }
    for (std::size_t at = first_new; at < traced_.size(); ++at)
      take_wider_failures(traced_[at].first, traced_[at].second);
  }

  Tasks& tasks_of(Blame blame) {
    for (auto& [known, tasks] : traced_) {
      if (known.components == blame.components) return tasks;
    }
    return traced_.emplace_back(std::move(blame), Tasks{}).second;
  }

  bool is_through_switches(const Blame& blame, const Task& task) const {
    return blame.shape == Shape::leaf ? task.hosts.size() > 1
                                      : blame.shape == Shape::uplinks && sites_.is_across_leaves(task);
  }

  void take_wider_failures(const Blame& blame, Tasks& tasks) {
    const bool is_in_one_host = hosts_of(blame.components).size() == 1;
    std::erase_if(open_, [&](const auto& open) {
      const Task& task = run_.tasks[open.first];
      const auto is_suspected = [&](const Component& culprit) {
        // Traffic between two NICs suffers from either of them, and from the GPU behind each.
        if (task.test->resource == Resource::nic && open.second.size() > 1 &&
            std::ranges::count(task.hosts, culprit.host) > 0 && crosses(run_.inventory, task, culprit))
          return true;
        return std::ranges::any_of(open.second, [&](const Component& suspect) {
          return suspect == culprit || suspect == whole_host(culprit.host) ||
                 (culprit == whole_host(suspect.host));
        });
      };
      const bool is_its =
          is_in_one_host || blame.shape == Shape::rail || is_through_switches(blame, run_.tasks[open.first])
              ? std::ranges::any_of(blame.components, is_suspected)
              : std::ranges::all_of(blame.components, is_suspected);
      if (is_its) tasks.push_back(open.first);
      return is_its;
    });
  }

  std::string describe(const Tasks& tasks) const {
    return describe_fault(*run_.tasks[tasks.front()].test, run_.results[tasks.front()], tasks.size() - 1);
  }

  // A GPU whose data goes wrong only between hosts, and that works with its neighbours, has a bad NIC.
  Component narrow_to_nic(const Component& culprit, const Tasks& tasks) const {
    const Gpu* gpu = culprit.kind == ComponentKind::gpu
                         ? run_.inventory.hosts[culprit.host].find_gpu(culprit.index)
                         : nullptr;
    const auto is_on_the_wire = [&](std::size_t task) {
      return (run_.tasks[task].hosts.size() > 1 || !run_.tasks[task].test->nics.empty()) &&
             !is_between_trays(run_.tasks[task]) && run_.results[task].fault == Kind::corrupt;
    };
    if (gpu == nullptr || !gpu->nic || !std::ranges::all_of(tasks, is_on_the_wire)) return culprit;
    for (std::size_t index = 0; index < run_.tasks.size(); ++index) {
      const Task& task = run_.tasks[index];
      const bool sent_data =
          task.test->resource == Resource::peer_link || task.test->resource == Resource::pcie;
      if (sent_data && problem_of(index) == culprit.host && run_.results[index].status == Status::measured &&
          crosses(run_.inventory, task, culprit))
        return part_of(culprit.host, ComponentKind::nic, *gpu->nic);
    }
    return culprit;
  }

  bool is_between_gpus_over_pcie(const Blame& blame) const {
    const Host& host = run_.inventory.hosts[blame.components.front().host];
    const Gpu* first = host.find_gpu(blame.components.front().index);
    return first != nullptr && std::ranges::any_of(blame.components, [&](const Component& other) {
             const PeerLink* link = other.kind == ComponentKind::gpu ? first->link_to(other.index) : nullptr;
             return link != nullptr && kind_of(*link) == PeerLinkKind::pcie;
           });
  }

  void word_shared_fault(const Blame& blame, Case& found) const {
    Finding& finding = found.finding;
    if (!blame.switches.empty()) {
      finding.message += blame.shape == Shape::leaf
                             ? "; nothing through this leaf works, while other leaves do"
                             : "; it happens only from one leaf to another";
      finding.fix =
          "check the switch's log and its ports' error counters, then run its hosts again; no host needs "
          "draining";
      return;
    }
    const std::string suspects = list_components(run_.inventory, blame.components);
    const bool is_in_one_host = finding.host && !finding.peer;
    const bool suspects_memory = is_in_one_host && std::ranges::any_of(blame.components, is_host_memory);
    if (is_in_one_host && !suspects_memory && is_between_gpus_over_pcie(blame)) {
      finding.message += fmt::format("; it happens between {}, over PCIe", suspects);
      finding.fix =
          "an IOMMU or ACS that redirects peer traffic does this to good GPUs: turn ACS off and set the "
          "IOMMU to pass-through, then run again before replacing any";
      return;
    }
    finding.message += "; the evidence does not single out one of " + suspects;
    if (suspects_memory) {
      finding.fix =
          "drain the host, test that node's DIMMs, and check the PCIe error counters on the way to the GPU "
          "before replacing it";
      return;
    }
    finding.fix = is_in_one_host && blame.components.size() > 2
                      ? "look for what these GPUs share before replacing any: the fabric manager's log, the "
                        "NVSwitches, the driver and the kernel log"
                      : "check the suspects' kernel logs, and run each again with a known good partner";
  }

  // A NIC's own trouble would have shown first, in loopback.
  bool is_on_a_cable(const Blame& blame, std::size_t first_failure) const {
    const Task& task = run_.tasks[first_failure];
    return blame.switches.empty() && blame.components.front().kind == ComponentKind::nic &&
           !task.test->nics.empty() && task.hosts.size() == 2;
  }

  // A soak names host memory only if the GPU's own products and memory were right, so the GPU is no likelier.
  void keep_host_memory_in_doubt(Blame& blame, const Tasks& tasks) const {
    for (const std::size_t task : tasks) {
      if (!is_soak(*run_.tasks[task].test)) return;
    }
    std::vector<Component> suspects = suspects_of(run_.tasks[tasks.front()], run_.results[tasks.front()]);
    if (std::ranges::any_of(suspects, is_host_memory)) blame = {Shape::undecided, std::move(suspects)};
  }

  // The NUMA node whose memory held the data in every one of these failures.
  std::optional<Component> memory_in_all(const Tasks& tasks) const {
    std::set<Component> nodes;
    for (const std::size_t task : tasks) {
      const std::vector<Component> suspects = suspects_of(run_.tasks[task], run_.results[task]);
      const auto node = std::ranges::find_if(suspects, is_host_memory);
      if (node == suspects.end()) return std::nullopt;
      nodes.insert(*node);
    }
    return nodes.size() == 1 ? std::optional{*nodes.begin()} : std::nullopt;
  }

  std::string fix_for(Kind kind, const Component& culprit, const Tasks& tasks) const {
    const std::optional<Component> memory = memory_in_all(tasks);
    if (kind != Kind::corrupt || culprit.kind != ComponentKind::gpu || !memory)
      return fix_for_part(kind, culprit.kind);
    return fmt::format(
        "drain the host; the data went wrong only with the memory of {}, so test that memory before you have "
        "this GPU replaced; passing another run does not clear it",
        label_of(*memory));
  }

  void add_cases(Blame blame, const Tasks& tasks) {
    keep_host_memory_in_doubt(blame, tasks);
    if (blame.shape == Shape::part) blame.components = {narrow_to_nic(blame.components.front(), tasks)};
    std::map<Kind, Tasks> by_kind;
    for (const std::size_t task : tasks) by_kind[*run_.results[task].fault].push_back(task);
    for (const auto& [kind, own] : by_kind) {
      Case found{{.severity = Severity::fail, .kind = kind, .message = describe(own), .results = own}};
      place(run_.inventory, blame, found);
      if (blame.shape == Shape::part) {
        found.finding.fix = fix_for(kind, blame.components.front(), tasks);
        found.explains = every_resource;
      } else {
        // A fault can come and go, so a later success leaves the suspects in doubt.
        found.in_doubt = hosts_of(blame.components);
        word_shared_fault(blame, found);
      }
      if (kind == Kind::crash && is_on_a_cable(blame, own.front())) {
        found.finding.fix =
            blame.shape == Shape::part
                ? "check its cable, optics and switch port; under RoCE, also its routes and MTU"
                : "check these adapters' cables and switch ports; under RoCE, also their routes and MTU";
      }
      cases_.push_back(std::move(found));
    }
  }

  const Run& run_;
  Sites sites_;
  NvlinkDomains domains_;
  Cases& cases_;
  std::map<std::size_t, std::vector<Component>>
      open_;  // The suspects of each failure that is not yet traced.
  std::vector<std::pair<Blame, Tasks>> traced_;
};

}  // namespace

std::string describe_fault(const Test& test, const Result& result, std::size_t others) {
  const char* what = result.fault == Kind::corrupt ? "wrong data"
                     : result.fault == Kind::hang  ? "a hang"
                                                   : "a crash";
  return fmt::format("{} in {}{}: {}", what, test.name,
                     others > 0 ? fmt::format(" (and in {})", count_of(others, "other test")) : "",
                     cause_in(result.reason));
}

void trace_faults(const Run& run, Cases& cases) {
  if (std::ranges::any_of(run.results, [](const Result& result) { return result.fault.has_value(); }))
    Tracer{run, cases}.trace();
}

}  // namespace shakedown::judge
