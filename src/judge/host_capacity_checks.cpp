#include <fmt/core.h>

#include "judge/inspection.hpp"
#include "model/c2c.hpp"

namespace shakedown::judge {
namespace {

// Firmware and the kernel keep 1 to 3% of a host's memory, and more of a small one. One DIMM of 32 is 3%.
constexpr double share_of_ordered = 0.96;
constexpr double share_of_peers = 0.98;
constexpr double least_reserve_gib = 1;

constexpr const char* whole_host_fix = "give the job the whole host, as with --exclusive, then run again";

// What the hosts with one model of CPU and of GPU have of something.
struct Usual {
  explicit Usual(std::vector<double> all) : values{std::move(all)} {
    std::sort(values.begin(), values.end());
  }

  bool has_peers() const { return values.size() > 1; }
  // At least half of the hosts reach it.
  double value() const { return values[values.size() / 2]; }
  bool do_most_reach(double least) const { return values[(values.size() - 1) / 2] >= least; }

  std::vector<double> values;
};

struct Capacity {
  double gib = 0;
  double usable_gib = 0;  // Without the nodes that the job may not use.
  double cores = 0;       // Only the job's are known.
};

// On Grace, a node that has neither cores nor a GPU is a GPU's memory, which comes and goes with its driver.
bool is_gpu_memory(const Host& host, const NumaNode& node) {
  const auto is_on_it = [&](const PciDevice& gpu) { return gpu.numa == node.id; };
  return node.cores.empty() && !node.holds_host_memory && has_grace(host) &&
         std::ranges::none_of(host.gpus, is_on_it) && std::ranges::none_of(host.unseen_gpus, is_on_it);
}

Capacity capacity_of(const Host& host) {
  Capacity capacity;
  for (const NumaNode& node : host.numa_nodes) {
    if (is_gpu_memory(host, node)) continue;
    capacity.gib += to_gib(node.memory);
    if (node.holds_host_memory) capacity.usable_gib += to_gib(node.memory);
    capacity.cores += static_cast<double>(node.cores.size());
  }
  return capacity;
}

double least_gib(double share, double gib) { return std::min(share * gib, gib - least_reserve_gib); }

// Returns whether there is a finding.
bool check_memory_against_order(Inspection& inspection, const Component& part, const Capacity& own) {
  const double ordered = *inspection.order.host_memory_gib;
  const Rule rule{"host memory", Bound::at_least, least_gib(share_of_ordered, ordered), "GiB",
                  fmt::format("the order's {} GiB, less what firmware keeps", ordered)};
  if (own.gib == 0) {
    inspection.doubt_unreadable(rule, part);
    return true;
  }
  if (own.usable_gib < *rule.limit && own.gib >= *rule.limit) {
    inspection.log.record(rule, part, own.usable_gib, Outcome::warn);
    inspection
        .add(part, Severity::warn, Kind::setup,
             fmt::format("the job may use only {:.0f} GiB of host memory, and {} GiB were ordered",
                         own.usable_gib, ordered),
             whole_host_fix)
        .in_doubt = {part.host};
    return true;
  }
  if (!inspection.log.breaks(rule, part, own.usable_gib)) return false;
  inspection.add(part, Severity::fail, Kind::missing,
                 fmt::format("it has {:.0f} GiB of memory, and {} GiB were ordered", own.gib, ordered),
                 "look for a missing or disabled DIMM, with `dmidecode -t memory` or the BMC's log");
  return true;
}

void check_memory_against_peers(Inspection& inspection, const Component& part, const Capacity& own,
                                const Usual& peers) {
  const bool is_ordered = inspection.order.host_memory_gib.has_value();
  const double usual = peers.value();
  const double least = least_gib(share_of_peers, usual);
  // A host that meets the order may differ from the others by design.
  Rule rule{"host memory",
            Bound::at_least,
            least,
            "GiB",
            "what its peers have, less 2%",
            is_ordered || !peers.do_most_reach(least)};
  if (usual == 0) rule.limit.reset();
  if (!peers.has_peers() || own.gib == 0 || usual == 0) {
    if (!is_ordered) inspection.log.skip(rule, part, peers.has_peers() ? Gap::unreadable : Gap::no_peers);
    return;
  }
  const std::string message =
      fmt::format("it has {:.0f} GiB of memory, where its peers have {:.0f} GiB", own.gib, usual);
  if (!is_ordered && least_gib(share_of_peers, own.gib) > usual) {
    inspection.log.record(rule, part, own.gib, Outcome::warn);
    inspection.add(part, Severity::warn, Kind::setup, message,
                   "state host_memory_gib in an expectation file, to learn which hosts are right");
  } else if (inspection.log.breaks(rule, part, own.gib)) {
    inspection.add(part, rule.severity(), Kind::missing, message,
                   "look for a missing or disabled DIMM, with `dmidecode -t memory` or the BMC's log; if the "
                   "host is built so, state host_memory_gib in an expectation file");
  }
}

// A scheduler may grant a job fewer cores than the host has, so too few never fail it.
void check_cores(Inspection& inspection, const Component& part, const Capacity& own, const Usual& peers) {
  const std::optional<int> ordered = inspection.order.cores_per_host;
  const Rule rule{"cores",
                  Bound::at_least,
                  ordered ? *ordered : peers.value(),
                  "cores",
                  ordered ? from_the_order : "what its peers have",
                  true};
  if (!ordered && !peers.has_peers()) return inspection.log.skip(rule, part, Gap::no_peers);
  if (!inspection.log.breaks(rule, part, own.cores)) return;
  Case& found = inspection.add(
      part, Severity::warn, Kind::missing,
      ordered
          ? fmt::format("the job had {} of the {} cores that were ordered", own.cores, *ordered)
          : fmt::format("the job had {} of the {} cores that it had on its peers", own.cores, *rule.limit),
      fmt::format("{}; if it had it, look for disabled cores with lscpu (hardware threads do not count)",
                  whole_host_fix));
  if (ordered) found.in_doubt = {part.host};
}

}  // namespace

void inspect_host_capacities(Inspection& inspection) {
  std::map<std::pair<std::string, std::string>, std::vector<std::size_t>> by_kind;
  std::vector<Capacity> capacities;
  for (const Host& host : inspection.hosts) {
    by_kind[{host.cpu_model, gpu_model_of(host)}].push_back(capacities.size());
    capacities.push_back(capacity_of(host));
  }
  for (const auto& [kind, hosts] : by_kind) {
    const auto usual = [&, &alike = hosts](double Capacity::*figure) {
      std::vector<double> values;
      values.reserve(alike.size());
      for (const std::size_t host : alike) values.push_back(capacities[host].*figure);
      return Usual{std::move(values)};
    };
    const Usual memory = usual(&Capacity::gib);
    const Usual cores = usual(&Capacity::cores);
    for (const std::size_t host : hosts) {
      const Component part = whole_host(host);
      if (!inspection.order.host_memory_gib ||
          !check_memory_against_order(inspection, part, capacities[host]))
        check_memory_against_peers(inspection, part, capacities[host], memory);
      check_cores(inspection, part, capacities[host], cores);
    }
  }
}

}  // namespace shakedown::judge
