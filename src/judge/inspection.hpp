#pragma once

#include <string>
#include <utility>
#include <vector>

#include "judge/cases.hpp"
#include "judge/check_log.hpp"
#include "judge/evidence.hpp"

// What the files of exact checks share. The rest of the judge uses judge/checks.hpp.
namespace shakedown::judge {

// One pass over the evidence. Each check logs what it held a part to, and adds a case if the part fell short.
struct Inspection {
  Inspection(const Evidence& of, Cases& found)
      : evidence{of}, order{of.expected}, hosts{of.run.inventory.hosts}, cases{found}, log{of.run} {}

  Case& add(const Component& part, Severity severity, Kind kind, std::string message, std::string fix);
  // For what the order states and the part does not tell, which is no pass and no fault.
  void doubt_unreadable(const Rule& rule, const Component& part);

  const Evidence& evidence;
  const Expectations& order;
  const std::vector<Host>& hosts;
  Cases& cases;
  CheckLog log;
};

// That pass, at one GPU.
struct GpuInspection {
  Case& add(Severity severity, Kind kind, std::string message, std::string fix,
            std::vector<std::size_t> results = {}, std::set<Resource> explains = {}) const;

  Inspection& all;
  Component part;
  const Gpu& gpu;
  const GpuEvidence& own;
};

// The place of a check that concerns no one host.
inline constexpr Component whole_run{};

constexpr double to_gib(Bytes size) { return static_cast<double>(size) / GiB; }

// The model of most of a host's GPUs, by which hosts are peers. Empty without GPUs.
std::string gpu_model_of(const Host& host);

// The rule for errors that a healthy link makes now and then: the count that the order states, or else a rate
// over the time that the run took, with `least` for a short run.
Rule error_rate_rule(Seconds elapsed, std::string name, std::optional<double> stated, double least,
                     double per_hour);

void inspect_gpu_links(const GpuInspection& at);
void inspect_gpu_errors(const GpuInspection& at);
void inspect_gpus(Inspection& inspection);
// These two come after the other checks of the same parts, whose findings may explain a slow series.
void inspect_soaked_gpus(Inspection& inspection);
void inspect_soaked_nics(Inspection& inspection);
void inspect_port_counters(Inspection& inspection, const Component& part, const Nic& nic);
void inspect_nics(Inspection& inspection);
void inspect_hosts(Inspection& inspection);
// After inspect_nics, so that an adapter that has failed is not reported as missing too.
void inspect_part_counts(Inspection& inspection);
void inspect_gpu_models(Inspection& inspection);
void inspect_gpu_memory(Inspection& inspection);
// After the faults are traced, so that it can mark those that --test-flip planted.
void inspect_screen(Inspection& inspection);
void inspect_host_capacities(Inspection& inspection);
void inspect_versions(Inspection& inspection);
void inspect_nccl_settings(Inspection& inspection);
void inspect_transports(Inspection& inspection);
void inspect_nvlink_domains(Inspection& inspection);

// A link on the way to a device that runs below what both its ends can do; empty if there is none.
// A hop that `carried_gb_per_s` went through at more than its speed is a virtual one, and is passed over.
std::string describe_bad_hop(const std::vector<PcieHop>& hops, const std::string& device,
                             const PcieLink& needed, double carried_gb_per_s);

}  // namespace shakedown::judge
