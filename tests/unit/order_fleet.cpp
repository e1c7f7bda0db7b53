#include "tests/unit/order_fleet.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/text.hpp"
#include "judge/checks.hpp"
#include "model/names.hpp"
#include "model/serialize.hpp"

namespace shakedown::order_test {
namespace {

constexpr PcieLink gen5_x16{5, 16};

Fleet::GpuSensors healthy_gpu(const Gpu& gpu) {
  GpuState state{.vbios = "96.00.DA.00.0C",
                 .link_capable = gen5_x16,
                 .nvlinks_up = 18,
                 .nvlinks_fitted = 18,
                 .power_limit_w = 700,
                 .default_power_limit_w = 700,
                 .ecc_enabled = true,
                 .other_processes = 0,
                 .recovery_action = 0,
                 .repair_pending = false,
                 .sram_threshold_exceeded = false,
                 .nvlink_bit_error_rate = 0,
                 .nvlink_gb_per_s = 26.562,
                 .fabric = NvlinkFabric{.state = 3, .health_mask = 0xaa}};
  for (const char* name :
       {"ecc_corrected", "ecc_uncorrected", "remapped_rows", "remap_pending", "remap_failed", "pcie_replays",
        "nvlink_crc_errors", "nvlink_replays", "nvlink_recoveries", "aer_correctable", "aer_uncorrectable"})
    state.counters[name] = 0;
  return {state,
          state,
          {.readings = 12,
           .link = gen5_x16,
           .hops = {{gpu.bridges.front(), gen5_x16, gen5_x16}, {gpu.pci, gen5_x16, gen5_x16}},
           .peak_celsius = 60,
           .throttled = {{"power_cap", 12}}}};
}

Fleet::NicSensors healthy_nic(const Nic& nic) {
  const NicState state{
      .port_state = "ACTIVE",
      .gbit_per_s = 400,
      .firmware = "28.39.1002",
      .hops = {{nic.pci, gen5_x16, gen5_x16}},
      .counters = {
          {"symbol_error", 0}, {"link_downed", 0}, {"aer_correctable", 0}, {"aer_uncorrectable", 0}}};
  return {state, state};
}

void add_task(Run& run, std::size_t host, Test test, double value, const Json& details) {
  run.tasks.push_back({std::make_shared<const Test>(std::move(test)), {host}});
  run.results.push_back({.status = Status::measured, .value = value, .details = details});
}

void add_copies(Run& run, std::size_t host, int gpu, double gb_per_s) {
  for (const auto& [metric, value] : {std::pair{"copy/cpu_to_gpu/dma/local", gb_per_s},
                                      {"copy/gpu_to_cpu/dma/local", gb_per_s},
                                      {"copy/cpu_and_gpu/dma/local", 1.8 * gb_per_s}}) {
    add_task(run, host,
             {.name = metric,
              .gpus = {gpu},
              .metric = metric,
              .resource = Resource::pcie,
              .tolerance = Tolerance::link},
             value, {});
  }
}

}  // namespace

Fleet::Fleet(std::size_t hosts, int gpus_per_host) : gpus(hosts), nics(hosts) {
  run.info.started = "2026-01-31T12:00:00Z";
  run.took = Seconds{60};
  for (std::size_t at = 0; at < hosts; ++at) {
    Host host{
        .name = fmt::format("node{}", at + 1),
        .cpu_model = "Xeon 8480C",
        .numa_nodes =
            {{.id = 0, .cores = std::vector<Cpus>(56), .memory = 1007 * GiB, .holds_host_memory = true},
             {.id = 1, .cores = std::vector<Cpus>(56), .memory = 1008 * GiB, .holds_host_memory = true}},
        .versions = {{"driver", "580.65.06"}, {"cuda_driver", "13.0"}, {"kernel", "6.8.0"}}};
    for (int index = 0; index < gpus_per_host; ++index) {
      const auto device = [&](int bus, const char* model) {
        return PciDevice{.index = index,
                         .pci = fmt::format("0000:{}{}:00.0", index, bus),
                         .model = model,
                         .bridges = {fmt::format("0000:{}0:00.0", index)}};
      };
      Gpu& gpu = host.gpus.emplace_back(Gpu{device(1, "NVIDIA H100 80GB HBM3")});
      gpu.memory = 85'017'493'504;
      gpu.compute_capability = 90;
      gpu.nic = index;
      for (int peer = 0; peer < gpus_per_host; ++peer) {
        if (peer != index) gpu.peers.push_back({peer, true, "nvswitch"});
      }
      host.nics.push_back({device(2, "ConnectX-7"), fmt::format("mlx5_{}", index), true, true});
      gpus[at].push_back(healthy_gpu(gpu));
      nics[at].push_back(healthy_nic(host.nics.back()));
    }
    run.inventory.hosts.push_back(std::move(host));
    run.xid_watches.push_back({.host = at, .reads_kernel_log = true});
  }
}

Run Fleet::to_run(const std::string& order) const {
  Run built = run;
  built.info.expectations = judge::read_expectations(order, "order.json");
  for (std::size_t at = 0; at < built.inventory.hosts.size(); ++at) {
    Host& host = built.inventory.hosts[at];
    Json soaked = Json::array();
    for (Gpu& gpu : host.gpus) {
      const GpuSensors& own = gpus[at].at(static_cast<std::size_t>(gpu.index));
      gpu.facts = encode(own.before);
      Json details{{"telemetry", encode(own.load)}, {"state", encode(own.after)}};
      if (own.host_copy_gb_per_s > 0) add_copies(built, at, gpu.index, own.host_copy_gb_per_s);
      if (runs_health)
        add_task(built, at, {.name = "gpu_health", .gpus = {gpu.index}, .metric = "health/gpu"}, 1980,
                 details);
      if (own.soak_tflops.empty()) continue;
      details["gpu"] = gpu.index;
      details["elapsed_s"] = soak_time.count();
      details["series"]["lines"][0] = {{"name", "gemm"}, {"values", own.soak_tflops}};
      soaked.push_back(details);
    }
    if (!soaked.empty())
      add_task(built, at, {.suite = "soak", .name = "soak", .duration = soak_time, .metric = "soak"}, 700,
               {{"members", soaked}});
    Json ports;
    for (Nic& nic : host.nics) {
      const NicSensors& own = nics[at].at(static_cast<std::size_t>(nic.index));
      nic.facts = encode(own.before);
      ports["nics"][nic_part(nic.index)] = encode(own.after);
    }
    if (runs_health) add_task(built, at, {.name = "nic_health", .metric = "health/nics"}, 1, ports);
  }
  return built;
}

Inspected Fleet::inspect(const std::string& order) const {
  Inspected seen = order_test::inspect(to_run(order));
  const auto has = [&](Outcome outcome) {
    return std::ranges::find(seen.checks, outcome, &Check::outcome) != seen.checks.end();
  };
  const bool fails =
      std::ranges::any_of(seen.findings, [](const std::string& line) { return line.starts_with("fail"); });
  EXPECT_EQ(has(Outcome::fail), fails) << join(seen.messages, "\n");
  EXPECT_FALSE(has(Outcome::warn) && seen.findings.empty());
  for (const Check& check : seen.checks) {
    EXPECT_TRUE(check.count > 0 && check.limit && check.worst && !check.source.empty()) << check.name;
    EXPECT_FALSE(check.margin.value_or(0) < 0 && check.outcome == Outcome::pass) << check.name;
  }
  return seen;
}

Inspected inspect(const Run& run) {
  const judge::Evidence evidence{run};
  judge::Cases cases;
  judge::check_gpus(evidence, cases);
  judge::check_nics(evidence, cases);
  judge::check_fleet(evidence, cases);
  Inspected seen;
  judge::record_exact_checks(evidence, cases, seen.checks, seen.not_checked);
  for (const judge::Case& found : cases) {
    const Finding& finding = found.finding;
    seen.findings.emplace_back(
        trim(fmt::format("{} {} {} {}", name_of(finding.severity), name_of(finding.kind),
                         finding.host ? run.inventory.hosts[*finding.host].name : "", finding.part)));
    seen.messages.push_back(finding.message);
    for (const std::size_t host : found.in_doubt) seen.in_doubt.push_back(run.inventory.hosts[host].name);
  }
  return seen;
}

const Check& Inspected::check(const std::string& name) const {
  const auto found = std::ranges::find(checks, name, &Check::name);
  if (found == checks.end()) throw std::out_of_range{"no check of " + name + ": " + why_not(name)};
  return *found;
}

std::string Inspected::why_not(const std::string& what) const {
  const auto found = std::ranges::find(not_checked, what, &NotChecked::what);
  return found == not_checked.end() ? "" : found->reason;
}

const std::string& Inspected::message() const {
  if (messages.size() != 1) throw std::out_of_range{"not one finding: " + join(messages, "\n")};
  return messages.front();
}

}  // namespace shakedown::order_test
