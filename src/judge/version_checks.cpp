#include <fmt/core.h>

#include <array>

#include "core/text.hpp"
#include "judge/inspection.hpp"
#include "judge/order_names.hpp"
#include "model/typed_readings.hpp"

namespace shakedown::judge {
namespace {

// One version for each part that has one. Empty where it could not be read.
using Versions = std::vector<std::pair<Component, std::string>>;

Versions drivers_of(const Inspection& inspection, std::size_t host) {
  if (inspection.hosts[host].gpus.empty()) return {};
  return {{whole_host(host), driver_of(inspection.hosts[host])}};
}

Versions vbioses_of(const Inspection& inspection, std::size_t host) {
  Versions versions;
  for (const auto& [index, gpu] : inspection.evidence.gpus[host])
    versions.emplace_back(part_of(host, ComponentKind::gpu, index), gpu.before.vbios);
  return versions;
}

// Storage and management adapters are often of another model, so they count only where no GPU has one.
Versions nic_firmwares_of(const Inspection& inspection, std::size_t host) {
  Versions of_gpus;
  Versions active;
  for (const Nic& nic : inspection.hosts[host].nics) {
    const NicEvidence& own = inspection.evidence.nics[host].at(nic.index);
    if (nic.rdma && (own.serves_a_gpu || nic.active))
      (own.serves_a_gpu ? of_gpus : active)
          .emplace_back(part_of(host, ComponentKind::nic, nic.index), own.before.firmware);
  }
  return of_gpus.empty() ? active : of_gpus;
}

// A version that an order can state.
struct Versioned {
  const char* name;
  std::vector<std::string> Expectations::*allowed;
  Versions (*read)(const Inspection&, std::size_t);
};
constexpr std::array versioned{Versioned{"driver", &Expectations::drivers, drivers_of},
                               Versioned{"VBIOS", &Expectations::vbioses, vbioses_of},
                               Versioned{"NIC firmware", &Expectations::nic_firmwares, nic_firmwares_of}};

void check_against_order(Inspection& inspection, std::size_t host, const Versioned& kind) {
  const std::vector<std::string>& allowed = inspection.order.*kind.allowed;
  if (allowed.empty()) return;
  const std::string wanted = join_some(allowed);
  const Rule rule{.name = fmt::format("{} version", kind.name),
                  .source = fmt::format("{}: {}", from_the_order, wanted)};
  const Versions versions = kind.read(inspection, host);
  // A host without GPUs has a finding of its own.
  if (versions.empty() && kind.allowed == &Expectations::nic_firmwares) {
    inspection.log.skip(rule, whole_host(host), Gap::no_ports);
    inspection
        .add(whole_host(host), Severity::warn, Kind::setup,
             "the order states the NIC firmware, and no RDMA port is in use here",
             "check ibstat on this host")
        .in_doubt = {host};
  }
  for (const auto& [part, version] : versions) {
    if (version.empty()) {
      inspection.doubt_unreadable(rule, part);
    } else if (inspection.log.mismatches(rule, part, !is_allowed_version(allowed, version))) {
      inspection.add(
          part, Severity::fail, Kind::setup,
          fmt::format("the {} is {}, and the order allows {}", kind.name, version, wanted),
          fmt::format("install the ordered {}, or allow this one in the expectation file", kind.name));
    }
  }
}

// Something that should be alike on hosts with one model of GPU.
struct Trait {
  std::string check;
  std::string name;
  std::string value;  // Empty if it could not be read.
};

std::vector<Trait> traits_of(const Inspection& inspection, std::size_t index) {
  const Host& host = inspection.hosts[index];
  std::vector<Trait> traits;
  for (const Versioned& kind : versioned) {
    const Versions versions = kind.read(inspection, index);
    // Whatever the order allows may be mixed.
    if (versions.empty() || !(inspection.order.*kind.allowed).empty()) continue;
    std::set<std::string> values;
    for (const auto& [part, version] : versions) values.insert(version);
    values.erase("");
    traits.push_back(
        {fmt::format("{} version", kind.name), kind.name, join({values.begin(), values.end()}, " and ")});
  }
  const auto add = [&](const std::string& name, const std::string& value) {
    if (!value.empty()) traits.push_back({"CPU, kernel, BIOS and host settings", name, value});
  };
  for (const auto& [name, version] : other_versions_of(host)) add(name, version);
  if (inspection.order.drivers.empty()) add("the driver's CUDA", cuda_version_of(host));
  add("CPU", host.cpu_model);
  add("NUMA nodes", std::to_string(host.numa_nodes.size()));
  // Over PCIe, a BIOS setting can take peer access away, and those copies are then not applicable.
  std::set<bool> access;
  for (const Gpu& gpu : host.gpus) {
    for (const PeerLink& link : gpu.peers) {
      if (kind_of(link) == PeerLinkKind::pcie) access.insert(link.accessible);
    }
  }
  if (!access.empty())
    add("PCIe peer access", access.size() > 1 ? "partly on" : *access.begin() ? "on" : "off");
  return traits;
}

struct Peers {
  std::size_t hosts = 0;
  std::map<std::string, Majority<std::string>> usual;  // By trait.
};

void check_against_peers(Inspection& inspection, std::size_t host, const std::vector<Trait>& traits,
                         const Peers& peers) {
  std::vector<std::string> differences;
  std::map<std::string, std::optional<bool>> differs_by_check;
  for (const Trait& trait : traits) {
    std::optional<bool>& differs = differs_by_check[trait.check];
    if (trait.value.empty()) continue;
    const std::string usual = *peers.usual.at(trait.name).winner();
    differs = differs.value_or(false) || trait.value != usual;
    if (trait.value != usual)
      differences.push_back(
          fmt::format("{} is {} where other hosts have {}", trait.name, trait.value, usual));
  }
  for (const auto& [check, differs] : differs_by_check) {
    const Rule rule{.name = check, .source = "most hosts with its model of GPU", .only_warns = true};
    if (peers.hosts > 1 && differs) {
      inspection.log.mismatches(rule, whole_host(host), *differs);
    } else {
      inspection.log.skip(rule, whole_host(host), peers.hosts > 1 ? Gap::unreadable : Gap::no_peers);
    }
  }
  if (differences.empty()) return;
  inspection.add(whole_host(host), Severity::warn, Kind::setup, join(differences, "; "),
                 "bring the host in line with the fleet, unless that is intended");
}

}  // namespace

void inspect_versions(Inspection& inspection) {
  std::map<std::string, Peers> by_model;
  std::vector<std::vector<Trait>> traits;
  for (std::size_t host = 0; host < inspection.hosts.size(); ++host) {
    for (const Versioned& kind : versioned) check_against_order(inspection, host, kind);
    Peers& peers = by_model[gpu_model_of(inspection.hosts[host])];
    ++peers.hosts;
    for (const Trait& trait : traits.emplace_back(traits_of(inspection, host))) {
      if (!trait.value.empty()) peers.usual[trait.name].add(trait.value);
    }
  }
  for (std::size_t host = 0; host < inspection.hosts.size(); ++host)
    check_against_peers(inspection, host, traits[host], by_model[gpu_model_of(inspection.hosts[host])]);
}

}  // namespace shakedown::judge
