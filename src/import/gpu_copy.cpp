#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/text.hpp"
#include "import/importers.hpp"

namespace shakedown::logs {
namespace {

// A name such as gpu0_to_gpu1_write_by_sm or cpu_and_gpu0_by_dma_under_numa1, taken apart.
struct Copy {
  std::string from;  // "cpu", "gpu3" or "gpu_all"
  std::string to;
  std::string way;     // "to" or "and"
  std::string driver;  // "write", "read" or empty
  std::string engine;
  std::string numa;
};

std::optional<int> gpu_number(std::string_view end) {
  return end.starts_with("gpu") ? to_index(end.substr(3)) : std::nullopt;
}

std::optional<Copy> parse_name(std::string_view name) {
  if (name.size() > longest_name) return std::nullopt;
  const Words words = split(name, '_');
  std::size_t next = 0;
  const auto take = [&] { return std::string{next < words.size() ? words[next++] : ""}; };
  const auto take_if = [&](std::string_view one, std::string_view other) {
    return next < words.size() && (words[next] == one || words[next] == other) ? take() : "";
  };
  const auto take_end = [&]() -> std::string {
    const std::string end = take();
    if (end == "gpu") return take() == "all" ? "gpu_all" : "";
    return end == "cpu" || gpu_number(end) ? end : "";
  };
  Copy copy;
  copy.from = take_end();
  copy.way = take_if("to", "and");
  copy.to = take_end();
  copy.driver = take_if("write", "read");
  if (take() != "by") return std::nullopt;
  copy.engine = take_if("sm", "dma");
  if (!take_if("under", "under").empty()) {
    copy.numa = take();
    if (!copy.numa.starts_with("numa") || !to_index(copy.numa.substr(4))) return std::nullopt;
  }
  if (copy.from.empty() || copy.way.empty() || copy.to.empty() || copy.engine.empty() ||
      next < words.size()) {
    return std::nullopt;
  }
  return copy;
}

Test describe(const Copy& copy, std::string_view name) {
  Test test{.suite = "copy", .name = std::string{name}, .unit = "GB/s", .tolerance = Tolerance::advisory};
  for (const std::string& end : {copy.from, copy.to}) {
    const auto gpu = gpu_number(end);
    if (!gpu || std::ranges::count(test.gpus, *gpu) > 0) continue;
    test.gpus.push_back(*gpu);
    test.parts.push_back(gpu_part(*gpu));
  }
  const auto kind = [](const std::string& end) { return gpu_number(end) ? "gpu" : end; };
  const bool local = copy.from == copy.to && !test.gpus.empty();
  std::string path = fmt::format("{}_{}_{}", kind(copy.from), copy.way, local ? "itself" : kind(copy.to));
  if (!copy.driver.empty()) path += "_" + copy.driver;
  test.metric = fmt::format("gpu-copy/{}/{}", path, copy.engine);
  const std::string table = fmt::format("{} by {}", path, copy.engine);
  if (copy.from == "cpu" || copy.to == "cpu") {
    test.resource = Resource::pcie;
    test.cell = {table, copy.numa.empty() ? "cpu" : copy.numa, copy.from == "cpu" ? copy.to : copy.from};
  } else if (local) {
    test.resource = Resource::hbm;
    test.cell = {"Within a GPU, as printed: SuperBench 0.10 and later count each byte twice", table,
                 copy.from};
  } else {
    test.resource = Resource::peer_link;
    test.cell = test.gpus.size() == 2
                    ? Cell{table, copy.from, copy.to}
                    : Cell{"Many GPUs at once", table, test.parts.empty() ? "all" : test.parts[0]};
  }
  return test;
}

// The log does not say which NUMA node is a GPU's own, so its best one stands for it. The others may be at
// any distance, so each is compared only with the same path on other hosts.
void judge_from_best_node(const std::vector<Entry*>& copies) {
  std::map<std::vector<int>, double> best;
  for (const Entry* copy : copies)
    best[copy->test.gpus] = std::max(best[copy->test.gpus], copy->result.value);
  for (Entry* copy : copies) {
    if (copy->result.value < best[copy->test.gpus])
      copy->test.metric += "/" + copy->test.cell.row + "/" + copy->test.cell.column;
  }
}

// gpu_copy's own errors begin with the function's name.
std::optional<Kind> fault_of(std::string_view text) {
  if (contains(text, "Memory check failed") || contains(text, "RunAllToAllBench: data check failure")) {
    return Kind::corrupt;
  }
  for (const std::string_view function :
       {"RunCopy::", "PrepareBufAndStream::", "PrepareEvent::", "CheckBuf::", "SetGpu::", "GetGpuCount::",
        "EnablePeerAccess::", "RunAllToAllBench:"}) {
    if (contains(text, function)) return Kind::crash;
  }
  return std::nullopt;
}

}  // namespace

bool is_gpu_copy_output(std::string_view line) {
  return contains(line, "_by_") && parse_name(line.substr(0, line.find_first_of(" \t")));
}

void read_gpu_copy(const Transcript& transcript, Log& log) {
  const std::size_t first = log.entries.size();
  std::set<std::pair<std::string, int>> gpus;
  std::string host = transcript.host;
  for (const Line& line : transcript.lines) {
    // As our own superbench format writes it.
    if (line.text.starts_with("# host ")) {
      host = to_name(*after(line.text, "# host "));
    } else if (is_gpu_copy_output(line.text)) {
      const Words words = words_of(line.text);
      Entry entry{.test = describe(*parse_name(words[0]), words[0]), .hosts = {host}};
      const auto value = words.size() == 2 ? to_figure(words[1]) : std::nullopt;
      const std::string_view details =
          entry.test.resource == Resource::hbm ? R"(,"may_count_twice":true)" : "";
      entry.result = value ? transcript.measured(line.number, *value, details)
                           : transcript.not_run(line.number, "the figure is missing or could not be read");
      for (const int gpu : entry.test.gpus) gpus.emplace(host, gpu);
      transcript.add(log, std::move(entry));
    } else if (const auto fault = fault_of(line.text)) {
      Result failure = transcript.failed(line.number, *fault, line.text);
      // A copy is checked after its figure is printed.
      if (contains(line.text, "CheckBuf:") && log.entries.size() > first &&
          !log.entries.back().result.fault) {
        log.entries.back().result = std::move(failure);
      } else {
        transcript.add(log, {.test = {.suite = "copy", .name = "gpu_copy", .unit = "GB/s"},
                             .hosts = {host},
                             .result = std::move(failure)});
      }
    }
  }

  std::map<std::pair<std::string, std::string>, std::vector<Entry*>> kinds;
  for (std::size_t index = first; index < log.entries.size(); ++index) {
    Entry& entry = log.entries[index];
    kinds[{entry.hosts.front(), entry.test.metric}].push_back(&entry);
  }
  for (const auto& [kind, copies] : kinds) {
    if (copies.front()->test.resource == Resource::pcie) judge_from_best_node(copies);
    if (copies.front()->test.gpus.size() == 2) separate_link_tiers(copies);
  }
  for (const auto& [owner, gpu] : gpus) log.gpus.push_back({.host = owner, .index = gpu});
}

}  // namespace shakedown::logs
