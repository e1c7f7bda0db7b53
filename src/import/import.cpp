#include "import/import.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "core/error.hpp"
#include "core/text.hpp"
#include "import/importers.hpp"

namespace shakedown::logs {
namespace {

constexpr std::size_t fewest_to_compare = 3;

bool is_tool_output(std::string_view line) {
  return is_nccl_tests_output(line) || is_nvbandwidth_text(line) || is_nvbandwidth_json(line) ||
         is_gpu_copy_output(line);
}

bool is_compressed(std::string_view bytes) {
  constexpr std::string_view signatures[] = {"\x1f\x8b", "PK\x03\x04", "\x28\xb5\x2f\xfd", "BZh",
                                             "\xfd\x37zXZ"};
  return std::ranges::any_of(signatures, [&](std::string_view start) { return bytes.starts_with(start); });
}

// Puts node2 before node10.
struct NaturalOrder {
  bool operator()(const std::string& left, const std::string& right) const {
    const auto split_number = [](std::string_view name) {
      const auto digits = name.find_last_not_of("0123456789") + 1;
      return std::tuple{name.substr(0, digits), name.size(), name};
    };
    return split_number(left) < split_number(right);
  }
};

using HostNumbers = std::map<std::string, std::size_t, NaturalOrder>;

HostNumbers number_hosts(const std::vector<Log>& logs) {
  HostNumbers numbers;
  for (const Log& log : logs) {
    for (const Entry& entry : log.entries) {
      for (const std::string& host : entry.hosts) numbers[host];
    }
  }
  std::size_t next = 0;
  for (auto& [name, number] : numbers) number = next++;
  return numbers;
}

// GPUs keep the numbers that a log's figures use. Where no log has any, they are numbered in PCI order.
std::vector<Gpu> merge_gpus(const std::vector<const LoggedGpu*>& sightings) {
  std::map<int, const LoggedGpu*> by_index;
  std::map<std::pair<std::string, int>, const LoggedGpu*> by_address;
  for (const LoggedGpu* gpu : sightings) {
    const LoggedGpu*& known = gpu->index ? by_index[*gpu->index] : by_address[{gpu->address, gpu->twin}];
    if (known == nullptr || known->model.empty()) known = gpu;
  }
  if (by_index.empty()) {
    for (const auto& [address, gpu] : by_address) by_index.emplace(static_cast<int>(by_index.size()), gpu);
  }
  std::vector<Gpu> gpus;
  for (const auto& [index, logged] : by_index) {
    Gpu& gpu = gpus.emplace_back();
    gpu.index = index;
    gpu.pci = normal_pci_address(logged->address + ".0").value_or("");
    gpu.model = logged->model;
  }
  return gpus;
}

Inventory make_inventory(const std::vector<Log>& logs, const HostNumbers& numbers) {
  Inventory inventory;
  for (const auto& [name, number] : numbers) inventory.hosts.push_back({.name = name});
  std::vector<std::vector<const LoggedGpu*>> sightings(numbers.size());
  for (const Log& log : logs) {
    for (const LoggedGpu& gpu : log.gpus) {
      if (const auto host = numbers.find(gpu.host); host != numbers.end())
        sightings[host->second].push_back(&gpu);
    }
    for (const auto& [name, versions] : log.versions_by_host) {
      if (const auto host = numbers.find(name); host != numbers.end()) {
        inventory.hosts[host->second].versions.insert(versions.begin(), versions.end());
      }
    }
  }
  for (std::size_t host = 0; host < sightings.size(); ++host) {
    inventory.hosts[host].gpus = merge_gpus(sightings[host]);
  }
  return inventory;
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

}  // namespace

Log read_log(std::string_view file, std::string_view bytes, std::string_view default_host) {
  if (is_compressed(bytes)) throw UsageError{printable(file) + " is compressed", "unpack it first"};
  Log log;
  for (const Transcript& transcript : read_transcripts(file, bytes, default_host, is_tool_output)) {
    const std::size_t first = log.entries.size();
    for (const auto read : {read_nccl_tests, read_nvbandwidth_text, read_nvbandwidth_json, read_gpu_copy}) {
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
        printable(file) +
            (trim(bytes).empty() ? " is empty" : " holds no nccl-tests, nvbandwidth or gpu-copy run"),
        "leave it out, or give the tool's output as it was printed"};
  }
  return log;
}

Run assemble(std::vector<Log> logs) {
  judge_sweeps_at_their_tops(logs);
  const HostNumbers numbers = number_hosts(logs);
  Run run{.inventory = make_inventory(logs, numbers), .took = Seconds{0}};
  std::map<std::tuple<std::vector<std::size_t>, std::string, std::string>, int> repeats;
  for (Log& log : logs) {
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
      if (std::ranges::count(entry.hosts, entry.culprit) > 0) {
        entry.result.suspects = {{.host = numbers.at(entry.culprit)}};
      }
      run.tasks.push_back({.test = std::make_shared<const Test>(std::move(entry.test)), .hosts = hosts});
      run.results.push_back(std::move(entry.result));
    }
    for (const Remark& remark : log.remarks) {
      const std::vector<std::size_t>& hosts = run.tasks[first + remark.entry].hosts;
      run.notes.push_back({.severity = remark.severity,
                           .kind = remark.kind,
                           .host = hosts.size() <= 2 ? std::optional{hosts.front()} : std::nullopt,
                           .part = remark.part,
                           .peer = hosts.size() == 2 ? std::optional{hosts.back()} : std::nullopt,
                           .message = remark.message,
                           .fix = remark.fix,
                           .results = {first + remark.entry}});
    }
  }
  warn_if_nothing_compares(run);
  return run;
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
