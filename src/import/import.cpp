#include "import/import.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <span>
#include <tuple>
#include <utility>

#include "core/error.hpp"
#include "core/text.hpp"
#include "import/fabric_file.hpp"
#include "import/hosts.hpp"
#include "import/importers.hpp"
#include "import/sweeps.hpp"

namespace shakedown::logs {
namespace {

constexpr std::size_t fewest_to_compare = 3;

bool is_tool_output(std::string_view line) {
  return is_nccl_tests_output(line) || is_nvbandwidth_text(line) || is_nvbandwidth_json(line) ||
         is_gpu_copy_output(line) || is_osu_output(line) || is_perftest_output(line);
}

// A size is judged in every sweep if it is the top of any, so that a shorter sweep has others to compare
// with.
void judge_sweeps_at_their_tops(std::vector<Log>& logs) {
  std::set<std::pair<std::string, Bytes>> tops;
  for (const Log& log : logs) {
    for (const Entry& entry : log.entries) {
      if (!entry.below_top_of_sweep) tops.emplace(entry.test.metric, entry.test.bytes);
    }
  }
  for (Log& log : logs) {
    for (Entry& entry : log.entries) {
      if (!tops.contains({entry.test.metric, entry.test.bytes})) entry.test.tolerance = Tolerance::unjudged;
    }
  }
}

void warn_if_nothing_compares(Run& run) {
  std::map<std::pair<std::string_view, Bytes>, std::size_t> members;
  for (std::size_t index = 0; index < run.tasks.size(); ++index) {
    const Test& test = *run.tasks[index].test;
    if (run.results[index].status != Status::measured || test.tolerance == Tolerance::unjudged) continue;
    if (++members[{test.metric, test.bytes}] == fewest_to_compare) return;
  }
  if (members.empty()) return;
  run.notes.push_back(
      {.message =
           fmt::format("no figure was compared with others, which takes {} of a kind", fewest_to_compare),
       .fix = "import the logs of like hosts together, or use compare with a known good run"});
}

// Each run is evidence of its problem, and the first is quoted.
class SetupFindings {
 public:
  void add(const SetupProblem& problem, std::size_t task, const Run& run) {
    Group& group = groups_.try_emplace(problem.advice.cause, Group{.first = problem}).first->second;
    group.tasks.push_back(task);
    group.hosts.insert(run.tasks[task].hosts.begin(), run.tasks[task].hosts.end());
  }

  void write_to(Run& run) && {
    constexpr std::size_t most_evidence = 64;
    for (auto& [cause, group] : groups_) {
      const std::size_t runs = group.tasks.size();
      group.tasks.resize(std::min(runs, most_evidence));
      run.notes.push_back(
          {.host = group.hosts.size() == 1 ? std::optional{*group.hosts.begin()} : std::nullopt,
           .message = runs == 1 ? fmt::format("{}: {}", cause, group.first.example)
                                : fmt::format("{}, in {} runs on {}. The first: {}", cause, runs,
                                              count_of(group.hosts.size(), "host"), group.first.example),
           .fix = group.first.advice.fix,
           .results = std::move(group.tasks)});
    }
  }

 private:
  struct Group {
    SetupProblem first;
    std::vector<std::size_t> tasks;
    std::set<std::size_t> hosts;
  };

  std::map<std::string, Group> groups_;
};

// For a collective inside one host that left some of its GPUs out. Between hosts each may have lent different
// GPUs, which a test's one list cannot say; the metric gives the numbers of ranks and hosts.
void note_gpus_used(Log& log, const Inventory& inventory, const HostNumbers& numbers) {
  std::optional<std::size_t> first_rank;
  std::set<int> used;
  for (Entry& entry : log.entries) {
    if (entry.listed_ranks == 0) continue;
    if (std::exchange(first_rank, entry.first_rank) != entry.first_rank) {
      used.clear();
      for (const LoggedGpu& gpu : std::span{log.gpus}.subspan(entry.first_rank, entry.listed_ranks))
        used.insert(*gpu.index);
    }
    if (used.size() < inventory.hosts[numbers.at(entry.hosts.front())].gpus.size()) {
      entry.test.gpus = {used.begin(), used.end()};
    }
  }
}

Finding finding_of(const Remark& remark, std::size_t task, const Run& run) {
  const std::vector<std::size_t>& hosts = run.tasks[task].hosts;
  return {.severity = remark.severity,
          .kind = remark.kind,
          .host = hosts.size() <= 2 ? std::optional{hosts.front()} : std::nullopt,
          .part = remark.part,
          .peer = hosts.size() == 2 ? std::optional{hosts.back()} : std::nullopt,
          .message = remark.message,
          .fix = remark.fix,
          .results = {task}};
}

}  // namespace

Log read_log(std::string_view file, std::string_view bytes, std::string_view default_host) {
  if (is_compressed(bytes)) throw UsageError{printable(file) + " is compressed", "unpack it first"};
  Log log;
  for (const Transcript& transcript : read_transcripts(file, bytes, default_host, is_tool_output)) {
    const std::size_t first = log.entries.size();
    for (const auto read : {read_nccl_tests, read_nvbandwidth_text, read_nvbandwidth_json, read_gpu_copy,
                            read_osu, read_perftest}) {
      read(transcript, log);
    }
    // Our own exports in these tools' forms say so.
    if (log.entries.size() > first && std::ranges::count(transcript.lines, "# simulated", &Line::text) > 0) {
      log.remarks.push_back({.message = fmt::format("the figures in {} are simulated", file),
                             .fix = "sign nothing off on them",
                             .entry = first});
    }
  }
  if (log.entries.empty()) {
    throw UsageError{
        printable(file) + (trim(bytes).empty() ? " is empty"
                                               : " holds no nccl-tests, nvbandwidth or gpu-copy run, and no "
                                                 "osu_bw, osu_bibw, osu_latency or perftest table"),
        "leave it out, or give the tool's output as it was printed"};
  }
  return log;
}

Run assemble(std::vector<Log> logs) {
  mark_short_sweeps(logs);
  judge_sweeps_at_their_tops(logs);
  const HostNumbers numbers = number_hosts(logs);
  Run run{.inventory = make_inventory(logs, numbers), .took = Seconds{0}};
  std::map<std::tuple<std::vector<std::size_t>, std::string, std::string>, int> repeats;
  SetupFindings setup_findings;
  for (Log& log : logs) {
    note_gpus_used(log, run.inventory, numbers);
    const std::size_t first = run.tasks.size();
    for (Entry& entry : log.entries) {
      std::vector<std::size_t> hosts;
      hosts.reserve(entry.hosts.size());
      for (const std::string& host : entry.hosts) hosts.push_back(numbers.at(host));
      std::ranges::sort(hosts);
      if (const int repeat = ++repeats[{hosts, entry.test.suite, entry.test.name}]; repeat > 1) {
        entry.test.name += fmt::format("_run{}", repeat);
        if (!entry.test.cell.table.empty()) entry.test.cell.table += fmt::format(", run {}", repeat);
      }
      for (const std::string& host : entry.culprits) entry.result.suspects.push_back({numbers.at(host)});
      run.tasks.push_back({.test = std::make_shared<const Test>(std::move(entry.test)), .hosts = hosts});
      run.results.push_back(std::move(entry.result));
    }
    for (const Remark& remark : log.remarks)
      run.notes.push_back(finding_of(remark, first + remark.entry, run));
    for (const SetupProblem& problem : log.setup_problems)
      setup_findings.add(problem, first + problem.entry, run);
  }
  std::move(setup_findings).write_to(run);
  warn_if_nothing_compares(run);
  return run;
}

void add_fabric(Run& run, Fabric fabric) {
  std::vector<Host>& hosts = run.inventory.hosts;
  if (hosts.empty() && !fabric.knows_cables()) {
    run.notes.push_back({.message = "Slurm's topology does not show the real cables, so nothing was checked",
                         .fix = "import a dump by ibnetdiscover, or this file together with logs"});
  }
  if (hosts.empty()) {
    for (std::string& name : host_names_in(fabric)) hosts.push_back({.name = std::move(name)});
  }
  join_by_name(fabric, hosts);
  run.inventory.fabric = std::make_shared<const Fabric>(std::move(fabric));
}

std::vector<Step> split_plan(std::vector<Task> tasks) {
  // A test's texts are short, but its lists of hosts and GPUs need not be.
  constexpr std::size_t most_tasks = 1000;
  constexpr std::size_t most_numbers = 100'000;
  std::vector<Step> parts;
  std::size_t numbers = 0;
  for (Task& task : tasks) {
    if (parts.empty() || parts.back().size() == most_tasks || numbers >= most_numbers) {
      parts.emplace_back();
      numbers = 0;
    }
    numbers += task.hosts.size() + task.test->gpus.size();
    parts.back().push_back(std::move(task));
  }
  return parts;
}

void separate_link_tiers(const std::vector<Entry*>& pairs) {
  constexpr double least_gap = 1.25;
  constexpr std::size_t fewest_gpus = 4;
  std::vector<Entry*> by_speed;
  std::ranges::copy_if(pairs, std::back_inserter(by_speed),
                       [](const Entry* pair) { return pair->result.status == Status::measured; });
  std::ranges::sort(by_speed, std::greater{}, [](const Entry* pair) { return pair->result.value; });
  std::vector<int> tiers;
  std::map<int, std::vector<int>> tiers_of_gpu;
  for (std::size_t index = 0; index < by_speed.size(); ++index) {
    const bool gap =
        index > 0 && by_speed[index - 1]->result.value > least_gap * by_speed[index]->result.value;
    tiers.push_back((tiers.empty() ? 1 : tiers.back()) + (gap ? 1 : 0));
    for (const int gpu : by_speed[index]->test.gpus) tiers_of_gpu[gpu].push_back(tiers.back());
  }
  if (tiers_of_gpu.size() < fewest_gpus || tiers.back() == 1) return;
  const auto is_like_first = [&](const auto& gpu) { return gpu.second == tiers_of_gpu.begin()->second; };
  if (!std::ranges::all_of(tiers_of_gpu, is_like_first)) return;
  for (std::size_t index = 0; index < by_speed.size(); ++index) {
    if (tiers[index] > 1) by_speed[index]->test.metric += fmt::format("/tier{}", tiers[index]);
  }
}

}  // namespace shakedown::logs
