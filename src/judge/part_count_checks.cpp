#include <fmt/core.h>

#include "core/text.hpp"
#include "judge/inspection.hpp"
#include "model/fabric_adapters.hpp"
#include "model/no_chosen_gpu.hpp"

namespace shakedown::judge {
namespace {

constexpr const char* missing_gpu_fix =
    "look for Xid 79 in the kernel log; power-cycle the host, and tell the vendor if the GPU does not return";

// What the hosts of one kind have of something.
struct Usual {
  void add(std::size_t count) {
    counts.add(count);
    ++hosts;
  }
  // A host with fewer fails only if most hosts agree.
  Rule rule(const char* name, const char* unit) const {
    return {name,
            Bound::at_least,
            static_cast<double>(*counts.winner()),
            unit,
            "most hosts with its model of GPU",
            !counts.is_clear()};
  }

  Majority<std::size_t> counts;
  std::size_t hosts = 0;
};

std::set<std::string> gpu_slots(const Host& host) {
  std::set<std::string> slots;
  for (const Gpu& gpu : host.gpus) slots.insert(gpu.pci);
  for (const UnseenGpu& gpu : host.unseen_gpus) slots.insert(gpu.pci);
  return slots;
}

void check_unseen_gpus(Inspection& inspection, std::size_t index) {
  const Host& host = inspection.hosts[index];
  // Beside a MIG slice, CUDA may list no other GPU.
  const bool has_mig =
      std::any_of(host.gpus.begin(), host.gpus.end(), [](const Gpu& gpu) { return gpu.mig; });
  const Rule rule{.name = "GPUs that CUDA sees", .source = "every GPU on the PCI bus"};
  for (const Gpu& gpu : host.gpus)
    inspection.log.mismatches(rule, part_of(index, ComponentKind::gpu, gpu.index), false);
  std::vector<std::string> withheld;
  const std::vector<int>& chosen = inspection.evidence.run.info.options.gpus;
  for (const UnseenGpu& gpu : host.unseen_gpus) {
    if (!chosen.empty() && std::ranges::count(chosen, gpu.index) == 0) continue;
    const Component part = part_of(index, ComponentKind::gpu, gpu.index);
    inspection.log.record(rule, part, 0, gpu.withheld || has_mig ? Outcome::warn : Outcome::fail);
    if (gpu.withheld) {
      withheld.push_back(label_of(part));
      continue;
    }
    Case& found =
        inspection.add(part, has_mig ? Severity::warn : Severity::fail, Kind::missing,
                       fmt::format("the GPU at {} is on the PCI bus, but CUDA cannot see it", gpu.pci),
                       has_mig ? "turn MIG off on this host, since it hides GPUs from CUDA, then run again"
                               : missing_gpu_fix);
    if (has_mig) found.in_doubt = {index};
  }
  if (withheld.empty()) return;
  Case& found = inspection.add(
      whole_host(index), Severity::warn, Kind::setup,
      join(withheld) + (withheld.size() == 1 ? " was" : " were") + " hidden from this job, and not tested",
      "to test the whole host, unset CUDA_VISIBLE_DEVICES and ask for all its GPUs with --gpus-per-node");
  if (!chosen.empty() || std::ssize(host.gpus) < inspection.order.gpus_per_host) found.in_doubt = {index};
}

// With no GPU at all the driver is the likelier cause, so the host is only in doubt.
void note_host_without_gpus(Inspection& inspection, std::size_t index) {
  inspection.log.skip({"GPU count, model, memory and versions"}, whole_host(index), Gap::no_gpu);
  const Expectations& order = inspection.order;
  const bool states_gpus = order.gpus_per_host > 0 || !order.gpu_model.empty() || order.gpu_memory_gib ||
                           !order.drivers.empty() || !order.vbioses.empty();
  if (!states_gpus || inspection.evidence.run.info.options.host_only) return;
  inspection
      .add(whole_host(index), Severity::warn, Kind::setup,
           "the job had no GPU here, so the order's GPUs could not be checked",
           "check nvidia-smi on this host")
      .in_doubt = {index};
}

void check_gpu_counts(Inspection& inspection) {
  std::map<std::string, Usual> usual_count;
  std::map<std::string, Majority<std::set<std::string>>> usual_slots;
  for (const Host& host : inspection.hosts) {
    usual_count[gpu_model_of(host)].add(gpu_slots(host).size());
    usual_slots[gpu_model_of(host)].add(gpu_slots(host));
  }
  const std::optional<int> ordered = inspection.order.gpus_per_host;
  for (std::size_t index = 0; index < inspection.hosts.size(); ++index) {
    const Host& host = inspection.hosts[index];
    if (host.gpus.empty()) {
      (host.no_gpu_reason == no_chosen_gpu ? check_unseen_gpus : note_host_without_gpus)(inspection, index);
      continue;
    }
    check_unseen_gpus(inspection, index);
    const Usual& fleet = usual_count[gpu_model_of(host)];
    const Rule rule = ordered ? Rule{"GPU count", Bound::at_least, ordered, "GPUs", from_the_order}
                              : fleet.rule("GPU count", "GPUs");
    if (!ordered && fleet.hosts == 1) {
      inspection.log.skip(rule, whole_host(index), Gap::no_peers);
      continue;
    }
    const std::set<std::string> slots = gpu_slots(host);
    if (!inspection.log.breaks(rule, whole_host(index), static_cast<double>(slots.size()))) continue;
    const auto wanted = static_cast<std::size_t>(*rule.limit);
    const std::set<std::string> usual = *usual_slots[gpu_model_of(host)].winner();
    std::vector<std::string> absent;
    std::set_difference(usual.begin(), usual.end(), slots.begin(), slots.end(), std::back_inserter(absent));
    inspection.add(
        whole_host(index), rule.severity(), Kind::missing,
        fmt::format(
            "{} on the PCI bus, {} expected{}", count_of(slots.size(), "GPU"), wanted,
            absent.size() == wanted - slots.size() ? "; other hosts have one at " + join(absent) : ""),
        missing_gpu_fix);
  }
}

// Storage and management adapters vary among good hosts, so only those that GPUs use are counted. A GPU whose
// own is gone is given a farther one, so where any share a PCIe switch with their GPU, only those are.
std::size_t count_gpu_adapters(const Host& host) {
  std::set<int> used;
  std::set<int> beside;
  for (const Gpu& gpu : host.gpus) {
    for (const Nic& nic : host.nics) {
      if (gpu.nic != nic.index && std::ranges::count(gpu.extra_nics, nic.index) == 0) continue;
      used.insert(nic.index);
      if (gpu.shares_switch_with(nic)) beside.insert(nic.index);
    }
  }
  return beside.empty() ? used.size() : beside.size();
}

std::set<std::size_t> hosts_with_a_failed_nic(const Cases& cases) {
  std::set<std::size_t> hosts;
  for (const Case& found : cases) {
    const Finding& finding = found.finding;
    if (finding.host && finding.severity == Severity::fail &&
        component_of({*finding.host, finding.part}).kind == ComponentKind::nic)
      hosts.insert(*finding.host);
  }
  return hosts;
}

void check_nic_counts(Inspection& inspection) {
  std::map<std::pair<std::string, std::size_t>, Usual> usual;
  for (const Host& host : inspection.hosts)
    usual[{gpu_model_of(host), host.gpus.size()}].add(count_gpu_adapters(host));
  const std::set<std::size_t> explained = hosts_with_a_failed_nic(inspection.cases);
  const std::optional<int> ordered = inspection.order.nics_per_host;
  for (std::size_t index = 0; index < inspection.hosts.size(); ++index) {
    const Host& host = inspection.hosts[index];
    const Component part = whole_host(index);
    const auto add = [&](Severity severity, std::string message) {
      if (explained.contains(index)) return;
      inspection
          .add(part, severity, Kind::missing, std::move(message),
               "compare ibstat and lspci with a good host's")
          .explains = downstream_of(Resource::nic);
    };
    const auto all_active = static_cast<std::size_t>(std::ranges::count_if(host.nics, &Nic::active));
    const std::size_t active = !ordered || inspection.order.counts_every_port
                                   ? all_active
                                   : count_fabric_ports(inspection.evidence.run.inventory, host);
    const Rule ports{"NIC count", Bound::at_least, ordered, "ports", from_the_order};
    if (ordered && inspection.log.breaks(ports, part, static_cast<double>(active))) {
      const std::size_t others = all_active - std::min(active, all_active);
      add(Severity::fail,
          fmt::format(
              "{} RDMA ports are active, and {} were ordered{}", active, *ordered,
              others > 0 ? fmt::format("; {} more, outside the GPUs' fabric, did not count", others) : ""));
      continue;
    }
    const Usual& fleet = usual[{gpu_model_of(host), host.gpus.size()}];
    const Rule adapters = fleet.rule("NIC count", "adapters");
    const std::size_t own = count_gpu_adapters(host);
    if (fleet.hosts == 1 || adapters.limit == 0.0) {
      if (!ordered) inspection.log.skip(adapters, part, fleet.hosts == 1 ? Gap::no_peers : Gap::not_ordered);
    } else if (inspection.log.breaks(adapters, part, static_cast<double>(own))) {
      add(adapters.severity(), fmt::format("its GPUs have {}, where other hosts' have {}",
                                           count_of(own, "RDMA adapter"), *fleet.counts.winner()));
    }
  }
}

}  // namespace

void inspect_part_counts(Inspection& inspection) {
  check_gpu_counts(inspection);
  check_nic_counts(inspection);
}

}  // namespace shakedown::judge
