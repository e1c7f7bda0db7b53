#include "judge/evidence.hpp"

#include <nlohmann/json.hpp>

#include "judge/cases.hpp"
#include "model/serialize.hpp"

namespace shakedown::judge {
namespace {

void add_gpu_readings(GpuEvidence& gpu, std::size_t task, const Json& details) {
  if (details.contains("telemetry"))
    gpu.telemetry.emplace_back(task, decode<Telemetry>(details["telemetry"]));
  if (details.contains("state")) {
    gpu.after = decode<GpuState>(details["state"]);
    gpu.after_task = task;
  }
  if (!details.contains("series")) return;
  for (const Json& line : details["series"].at("lines")) {
    if (line.at("name") != "gemm") continue;
    std::vector<double>& values = gpu.soak_gemm.emplace_back(task, std::vector<double>{}).second;
    for (const Json& value : line.at("values")) {
      if (value.is_number()) values.push_back(value);
    }
  }
}

void add_readings(Evidence& evidence, std::size_t index) {
  const Task& task = evidence.run.tasks[index];
  const Result& result = evidence.run.results[index];
  const Test& test = *task.test;
  auto& gpus = evidence.gpus[task.hosts.front()];
  if (test.metric.starts_with("copy/cpu_to_gpu/") && test.gpus.size() == 1 &&
      gpus.contains(test.gpus.front())) {
    double& best = gpus[test.gpus.front()].best_host_copy_gb_per_s;
    best = std::max(best, result.value);
  }
  // Most results have no readings, and a fleet has too many to parse for nothing.
  const std::string_view text = result.details.text();
  if (text.find("\"telemetry\"") == std::string_view::npos && text.find("\"nics\"") == std::string_view::npos)
    return;
  const Json details = result.details.parse();
  const Json members = details.value("members", Json::array({details}));
  for (const Json& member : members) {
    const int gpu = decode<int>(member.value("gpu", Json(test.gpus.empty() ? -1 : test.gpus.front())));
    if (gpus.contains(gpu)) add_gpu_readings(gpus[gpu], index, member);
  }
  for (auto& [number, nic] : evidence.nics[task.hosts.front()]) {
    if (!details.contains("nics") || !details["nics"].contains(nic_part(number))) continue;
    nic.after = decode<NicState>(details["nics"][nic_part(number)]);
    nic.after_task = index;
  }
}

// Cards for PCIe slots list NVLinks that only an optional bridge would use.
bool is_socketed(const std::string& model) {
  const auto has = [&](const char* word) { return model.find(word) != std::string::npos; };
  return has("SXM") || has("HBM3") ||
         (!has("NVL") && !has("PCIe") && !has("GH200") && (has("H200") || has("B200") || has("B300")));
}

// With all of a GPU's links down, NVML may list none.
std::optional<int> nvlinks_built_in(const Gpu& gpu, const GpuState& state) {
  if (state.nvlinks_fitted != 0) return state.nvlinks_fitted;
  return gpu.compute_capability >= 90 ? 18 : gpu.compute_capability >= 80 ? 12 : 6;
}

void expect_of_gpus(Evidence& evidence) {
  struct Votes {
    Majority<PcieLink> link;
    Majority<int> nvlinks;
  };
  std::map<std::string, Votes> by_model;
  const std::vector<Host>& hosts = evidence.run.inventory.hosts;
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    for (const Gpu& gpu : hosts[host].gpus) {
      const GpuState& state = evidence.gpus[host][gpu.index].before;
      if (state.link_capable) by_model[gpu.model].link.add(*state.link_capable);
      if (state.nvlinks_up) by_model[gpu.model].nvlinks.add(*state.nvlinks_up);
    }
  }
  const Expectations& named = evidence.expected;
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    for (const Gpu& gpu : hosts[host].gpus) {
      GpuEvidence& own = evidence.gpus[host][gpu.index];
      const Votes& fleet = by_model[gpu.model];
      const PcieLink capable = own.before.link_capable.value_or(PcieLink{});
      const PcieLink usual = fleet.link.is_clear() ? *fleet.link.winner() : capable;
      const PcieLink link{named.pcie_generation.value_or(std::max(capable.generation, usual.generation)),
                          named.pcie_width.value_or(std::max(capable.width, usual.width))};
      if (link.generation > 0 && link.width > 0) own.expected_link = link;

      const bool on_switch = std::any_of(gpu.peers.begin(), gpu.peers.end(),
                                         [](const PeerLink& peer) { return peer.kind == "nvswitch"; });
      const bool uses_all = on_switch || (hosts[host].gpus.size() > 1 && is_socketed(gpu.model));
      own.expected_nvlinks =
          named.nvlinks
              ? named.nvlinks
              : std::max(fleet.nvlinks.winner(), uses_all ? nvlinks_built_in(gpu, own.before) : std::nullopt);
      if (gpu.mig) own.expected_nvlinks.reset();  // MIG turns them off.
    }
  }
}

void expect_of_nics(Evidence& evidence) {
  std::map<std::string, Majority<double>> by_model;
  const std::vector<Host>& hosts = evidence.run.inventory.hosts;
  for (const bool counting : {true, false}) {
    for (std::size_t host = 0; host < hosts.size(); ++host) {
      for (const Nic& nic : hosts[host].nics) {
        NicEvidence& own = evidence.nics[host][nic.index];
        if (!own.serves_a_gpu) continue;
        if (counting && nic.active && own.before.gbit_per_s) by_model[nic.model].add(*own.before.gbit_per_s);
        if (!counting)
          own.expected_gbit_per_s = evidence.expected.nic_gbit_per_s ? evidence.expected.nic_gbit_per_s
                                                                     : by_model[nic.model].winner();
      }
    }
  }
}

}  // namespace

Evidence::Evidence(const Run& judged)
    : run{judged}, expected{parse_expectations(judged.info.expectations, "the run's expectations")} {
  for (const Host& host : run.inventory.hosts) {
    auto& own_gpus = gpus.emplace_back();
    auto& own_nics = nics.emplace_back();
    for (const Nic& nic : host.nics) own_nics[nic.index].before = decode<NicState>(nic.facts.parse());
    for (const Gpu& gpu : host.gpus) {
      own_gpus[gpu.index].before = decode<GpuState>(gpu.facts.parse());
      if (gpu.nic) own_nics[*gpu.nic].serves_a_gpu = true;
    }
  }
  for (std::size_t task = 0; task < run.tasks.size(); ++task) add_readings(*this, task);
  expect_of_gpus(*this);
  expect_of_nics(*this);
}

}  // namespace shakedown::judge
