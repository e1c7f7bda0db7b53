#include "judge/baseline.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <set>

#include "core/statistics.hpp"
#include "core/text.hpp"
#include "judge/evidence.hpp"
#include "judge/judge.hpp"
#include "model/fabric_adapters.hpp"
#include "model/names.hpp"

namespace shakedown::judge {
namespace {

using OrderedJson = nlohmann::ordered_json;

// Another day's figures differ more than two parts do within one run.
constexpr double floor_share = 0.9;

// The lowest that any host has, so that the run itself meets it.
void keep_lowest(OrderedJson& file, const char* key, std::optional<int> value) {
  if (value) file[key] = std::min(file.value(key, *value), *value);
}

void add_inventory(const Evidence& evidence, OrderedJson& file) {
  const std::vector<Host>& hosts = evidence.run.inventory.hosts;
  std::set<std::string> models;
  for (std::size_t index = 0; index < hosts.size(); ++index) {
    const Host& host = hosts[index];
    keep_lowest(file, "gpus_per_host", static_cast<int>(host.gpus.size()));
    keep_lowest(file, "nics_per_host", static_cast<int>(count_fabric_ports(evidence.run.inventory, host)));
    for (const Gpu& gpu : host.gpus) {
      const GpuEvidence& own = evidence.gpus[index].at(gpu.index);
      models.insert(gpu.model);
      keep_lowest(file, "nvlinks", own.before.nvlinks_up);
      if (!own.expected_link) continue;
      keep_lowest(file, "pcie_generation", own.expected_link->generation);
      keep_lowest(file, "pcie_width", own.expected_link->width);
    }
    for (const auto& [number, nic] : evidence.nics[index]) {
      if (nic.expected_gbit_per_s)
        keep_lowest(file, "nic_gbit_per_s",
                    static_cast<int>(*nic.expected_gbit_per_s) * nic.adapters_per_gpu);
    }
  }
  if (models.size() == 1) file["gpu_model"] = *models.begin();
}

OrderedJson floors_of(const Run& run) {
  std::map<std::string, std::map<Bytes, std::vector<double>>> values;
  for (std::size_t task = 0; task < run.tasks.size(); ++task) {
    const Test& test = *run.tasks[task].test;
    const bool can_fail = test.tolerance == Tolerance::link || test.tolerance == Tolerance::compute;
    if (run.results[task].status != Status::measured || run.results[task].reduced || !can_fail ||
        test.lower_is_better || run.tasks[task].retest_of)
      continue;
    values[test.metric][test.bytes].push_back(run.results[task].value);
  }
  OrderedJson floors = OrderedJson::array();
  for (const auto& [like, by_size] : values) {
    // Of a sweep, the size that both profiles measure, which has the most results.
    const auto& [size, measured] = *std::max_element(
        by_size.rbegin(), by_size.rend(),
        [](const auto& left, const auto& right) { return left.second.size() < right.second.size(); });
    double lowest = median(measured);
    for (auto larger = by_size.find(size); larger != by_size.end(); ++larger)
      lowest = std::min(lowest, median(larger->second));
    OrderedJson& floor = floors.emplace_back(
        OrderedJson{{"match", like}, {"min", std::stod(fmt::format("{:.4g}", floor_share * lowest))}});
    if (size > 0) floor["min_size"] = format_size(size);
  }
  return floors;
}

}  // namespace

std::string baseline_from(const Run& run) {
  const Verdict verdict = judge(run).verdict;
  if (verdict != Verdict::pass)
    throw UsageError{fmt::format("this run's verdict is {}, so it is no baseline", name_of(verdict)),
                     "use a run that passed"};
  OrderedJson file{
      {"version", 1},
      {"name", fmt::format("the {} run of {}", name_of(run.info.source), run.info.started)},
      {"comment",
       fmt::format("Floors are {:.0f}% of the medians over {}. Add \"hosts\" to require a host count.",
                   floor_share * 100, count_of(run.inventory.hosts.size(), "host"))}};
  if (run.info.source != Source::imported) add_inventory(Evidence{run}, file);
  file["floors"] = floors_of(run);
  return file.dump(2, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace shakedown::judge
