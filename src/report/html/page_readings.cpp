#include "report/html/page_readings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>

#include "model/result_readings.hpp"

namespace shakedown::report {
namespace {

// Each takes about 2 kB of the page.
constexpr std::size_t most_hosts = 200;

// The first and the latest value of each reading, by part.
class HostReadings {
 public:
  explicit HostReadings(const Host& host) {
    for (const Gpu& gpu : host.gpus) add(gpu_part(gpu.index), state_of(gpu));
    for (const Nic& nic : host.nics) add(nic_part(nic.index), state_of(nic));
  }

  void add(const ResultReadings& readings) {
    for (const GpuReadings& gpu : readings.gpus) {
      if (gpu.state) add(gpu_part(gpu.gpu), *gpu.state);
      if (!gpu.telemetry || !gpu.telemetry->link) continue;
      // An idle GPU slows its link, so the best reading stands.
      if (gpu.telemetry->link->gb_per_s() >= best_links_[gpu.gpu]) add_links(gpu);
    }
    for (const auto& [nic, state] : readings.nics) add(nic_part(nic), state);
  }

  void add_links(const GpuReadings& gpu) {
    if (!gpu.telemetry || !gpu.telemetry->link) return;
    best_links_[gpu.gpu] = gpu.telemetry->link->gb_per_s();
    parts_[gpu_part(gpu.gpu)]["pcie_link"] = Json::array({gpu.telemetry->link->text()});
    add_slowest(gpu_part(gpu.gpu), gpu.telemetry->hops);
  }

  const Json& json() const { return parts_; }

 private:
  void note(const std::string& part, const std::string& name, Json value) {
    Json& values = parts_[part][name];
    values[values.empty() ? 0 : 1] = std::move(value);
  }

  void add_slowest(const std::string& part, const std::vector<PcieHop>& hops) {
    if (hops.empty()) return;
    const PcieHop slowest = std::ranges::min(hops, {}, [](const PcieHop& hop) { return hop.now.gb_per_s(); });
    parts_[part]["pcie_path"] = Json::array({slowest.now.text()});
  }

  void add(const std::string& part, const GpuState& state) {
    for (const auto& [name, count] : state.counters) note(part, name, count);
    if (state.nvlinks_up) note(part, "nvlinks_up", *state.nvlinks_up);
  }

  void add(const std::string& part, const NicState& state) {
    for (const auto& [name, count] : state.counters) note(part, name, count);
    if (!state.port_state.empty()) note(part, "port_state", state.port_state);
    if (state.gbit_per_s) note(part, "port_rate", fmt::format("{:g} Gbit/s", *state.gbit_per_s));
    add_slowest(part, state.hops);
  }

  Json parts_ = Json::object();
  std::map<int, double> best_links_;
};

}  // namespace

std::string readings_json(const Run& run, const Judgement& judgement) {
  std::map<std::size_t, HostReadings> hosts;
  for (const Finding& finding : judgement.findings) {
    const bool is_read = finding.kind == Kind::errors || finding.kind == Kind::link_state;
    if (is_read && finding.host && hosts.size() < most_hosts)
      hosts.try_emplace(*finding.host, run.inventory.hosts[*finding.host]);
  }
  const auto readings = [&](std::size_t task) {
    return readings_of(*run.tasks[task].test, run.results[task]);
  };
  for (std::size_t task = 0; task < run.tasks.size(); ++task) {
    if (const auto host = hosts.find(run.tasks[task].hosts.front()); host != hosts.end())
      host->second.add(readings(task));
  }
  // A link that was good at first is shown as the judge saw it.
  for (const Finding& finding : judgement.findings) {
    if (finding.kind != Kind::link_state || finding.results.empty()) continue;
    const auto host = hosts.find(run.tasks[finding.results.front()].hosts.front());
    if (host == hosts.end() || finding.host != host->first) continue;
    for (const GpuReadings& gpu : readings(finding.results.front()).gpus) {
      if (gpu_part(gpu.gpu) == finding.part) host->second.add_links(gpu);
    }
  }
  Json json = Json::object();
  for (const auto& [index, host] : hosts) json[std::to_string(index)] = host.json();
  return dump(json);
}

}  // namespace shakedown::report
