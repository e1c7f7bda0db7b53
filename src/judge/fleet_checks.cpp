#include <fmt/core.h>

#include <array>

#include "core/text.hpp"
#include "judge/checks.hpp"

namespace shakedown::judge {
namespace {

constexpr const char* missing_gpu_fix =
    "look for Xid 79 in the kernel log; power-cycle the host, and reseat the GPU if it stays away";

std::string kind_of(const Host& host) { return host.gpus.empty() ? "" : host.gpus.front().model; }

std::set<std::string> gpu_slots(const Host& host) {
  std::set<std::string> slots;
  for (const Gpu& gpu : host.gpus) slots.insert(gpu.pci);
  for (const UnseenGpu& gpu : host.unseen_gpus) slots.insert(gpu.pci);
  return slots;
}

void check_unseen_gpus(const Evidence& evidence, std::size_t index, Cases& cases) {
  const Host& host = evidence.run.inventory.hosts[index];
  // With no GPU at all the driver is the likelier cause, and the host is incomplete already.
  if (host.gpus.empty()) return;
  // Beside a MIG slice, CUDA may list no other GPU.
  const bool has_mig =
      std::any_of(host.gpus.begin(), host.gpus.end(), [](const Gpu& gpu) { return gpu.mig; });
  std::vector<std::string> withheld;
  for (const UnseenGpu& gpu : host.unseen_gpus) {
    if (gpu.withheld) {
      withheld.push_back(gpu_part(gpu.index));
      continue;
    }
    Case& found = cases.emplace_back(Case{
        {Severity::fail, Kind::missing, index, gpu_part(gpu.index), std::nullopt,
         fmt::format("the GPU at {} is on the PCI bus, but CUDA cannot see it", gpu.pci), missing_gpu_fix}});
    if (!has_mig) continue;
    found.finding.severity = Severity::warn;
    found.finding.fix = "turn MIG off on this host, since it hides GPUs from CUDA, then run again";
    found.in_doubt = {index};
  }
  if (withheld.empty()) return;
  Case& found =
      cases.emplace_back(Case{{.host = index,
                               .message = join(withheld) + " were hidden from this job, and not tested",
                               .fix = "to test the whole host, unset CUDA_VISIBLE_DEVICES and ask for all "
                                      "its GPUs with --gpus-per-node"}});
  if (std::ssize(host.gpus) < evidence.expected.gpus_per_host) found.in_doubt = {index};
}

void check_host_count(const Evidence& evidence, Cases& cases) {
  const std::vector<Host>& hosts = evidence.run.inventory.hosts;
  if (hosts.empty() || !(std::ssize(hosts) < evidence.expected.hosts)) return;
  cases.push_back({{.severity = Severity::fail,
                    .kind = Kind::missing,
                    .message = fmt::format("{} took part, and {} were ordered",
                                           count_of(hosts.size(), "host"), *evidence.expected.hosts),
                    .fix = "find the hosts that the job did not get, with sinfo -R or your host file"}});
}

// Storage and management adapters vary among good hosts, so only those that GPUs use are counted. A GPU whose
// own is gone is given a farther one, so where any share a PCIe switch with their GPU, only those are.
std::size_t count_gpu_adapters(const Host& host) {
  std::set<int> used;
  std::set<int> beside;
  for (const Gpu& gpu : host.gpus) {
    for (const Nic& nic : host.nics) {
      if (gpu.nic != nic.index) continue;
      used.insert(nic.index);
      if (gpu.shares_switch_with(nic)) beside.insert(nic.index);
    }
  }
  return beside.empty() ? used.size() : beside.size();
}

void check_nic_counts(const Evidence& evidence, Cases& cases) {
  const std::vector<Host>& hosts = evidence.run.inventory.hosts;
  std::map<std::pair<std::string, std::size_t>, Majority<std::size_t>> usual;
  for (const Host& host : hosts) usual[{kind_of(host), host.gpus.size()}].add(count_gpu_adapters(host));
  std::set<std::optional<std::size_t>> with_a_bad_nic;
  for (const Case& found : cases) {
    if (found.finding.part.starts_with("nic") && found.finding.severity == Severity::fail)
      with_a_bad_nic.insert(found.finding.host);
  }
  for (std::size_t index = 0; index < hosts.size(); ++index) {
    if (with_a_bad_nic.contains(index)) continue;
    const Host& host = hosts[index];
    const auto add = [&](Severity severity, std::string message) {
      cases.push_back({{severity, Kind::missing, index, "", std::nullopt, std::move(message),
                        "compare ibstat and lspci with a good host's"},
                       downstream_of(Resource::nic)});
    };
    const auto active =
        std::count_if(host.nics.begin(), host.nics.end(), [](const Nic& nic) { return nic.active; });
    const Majority<std::size_t>& fleet = usual[{kind_of(host), host.gpus.size()}];
    if (active < evidence.expected.nics_per_host) {
      add(Severity::fail, fmt::format("{} RDMA ports are active, and {} were ordered", active,
                                      *evidence.expected.nics_per_host));
    } else if (count_gpu_adapters(host) < *fleet.winner()) {
      add(fleet.is_clear() ? Severity::fail : Severity::warn,
          fmt::format("its GPUs have {}, where other hosts' have {}",
                      count_of(count_gpu_adapters(host), "RDMA adapter"), *fleet.winner()));
    }
  }
}

void check_gpu_counts(const Evidence& evidence, Cases& cases) {
  const Expectations& expected = evidence.expected;
  const std::vector<Host>& hosts = evidence.run.inventory.hosts;
  std::map<std::string, Majority<std::size_t>> usual_count;
  std::map<std::string, Majority<std::set<std::string>>> usual_slots;
  for (const Host& host : hosts) {
    usual_count[kind_of(host)].add(gpu_slots(host).size());
    usual_slots[kind_of(host)].add(gpu_slots(host));
  }
  for (std::size_t index = 0; index < hosts.size(); ++index) {
    const Host& host = hosts[index];
    check_unseen_gpus(evidence, index, cases);
    if (host.gpus.empty()) continue;
    const std::set<std::string> slots = gpu_slots(host);
    const Majority<std::size_t>& fleet = usual_count[kind_of(host)];
    const std::size_t wanted =
        expected.gpus_per_host ? static_cast<std::size_t>(*expected.gpus_per_host) : *fleet.winner();
    if (slots.size() < wanted) {
      std::vector<std::string> absent;
      const std::set<std::string> usual = *usual_slots[kind_of(host)].winner();
      std::set_difference(usual.begin(), usual.end(), slots.begin(), slots.end(), std::back_inserter(absent));
      cases.push_back(
          {{expected.gpus_per_host || fleet.is_clear() ? Severity::fail : Severity::warn, Kind::missing,
            index, "", std::nullopt,
            fmt::format(
                "{} on the PCI bus, {} expected{}", count_of(slots.size(), "GPU"), wanted,
                absent.size() == wanted - slots.size() ? "; other hosts have one at " + join(absent) : ""),
            missing_gpu_fix}});
    }
    for (const Gpu& gpu : host.gpus) {
      if (gpu.model.find(expected.gpu_model) != std::string::npos) continue;
      cases.push_back({{Severity::fail, Kind::missing, index, gpu_part(gpu.index), std::nullopt,
                        fmt::format("this is {}, and {} was ordered", gpu.model, expected.gpu_model),
                        "check the delivery, or --expect"},
                       every_resource});
    }
  }
}

// What should be alike on hosts with one model of GPU.
std::map<std::string, std::string> traits_of(const Evidence& evidence, std::size_t index) {
  const Host& host = evidence.run.inventory.hosts[index];
  std::map<std::string, std::string> traits = host.versions;
  std::map<std::string, std::set<std::string>> sets;
  for (const auto& [number, gpu] : evidence.gpus[index]) sets["VBIOS"].insert(gpu.before.vbios);
  for (const auto& [number, nic] : evidence.nics[index]) sets["NIC firmware"].insert(nic.before.firmware);
  for (auto& [name, values] : sets) {
    values.erase("");
    if (!values.empty()) traits[name] = join({values.begin(), values.end()}, " and ");
  }
  // Over PCIe, a BIOS setting can take peer access away, and those copies are then not applicable.
  std::set<std::string> access;
  for (const Gpu& gpu : host.gpus) {
    for (const PeerLink& link : gpu.peers) {
      if (link.kind == "pcie") access.insert(link.accessible ? "on" : "off");
    }
  }
  if (!access.empty()) traits["PCIe peer access"] = access.size() > 1 ? "partly on" : *access.begin();
  Bytes memory = 0;
  for (const NumaNode& node : host.numa_nodes) memory += node.memory;
  // Firmware keeps a little that varies, and a missing DIMM is at least 16 GiB.
  traits.insert({{"CPU", host.cpu_model},
                 {"NUMA nodes", std::to_string(host.numa_nodes.size())},
                 {"memory", fmt::format("{} GiB", (memory + 8 * GiB) / (16 * GiB) * 16)}});
  return traits;
}

void check_traits(const Evidence& evidence, Cases& cases) {
  const std::vector<Host>& hosts = evidence.run.inventory.hosts;
  std::map<std::pair<std::string, std::string>, Majority<std::string>> usual;
  std::vector<std::map<std::string, std::string>> traits;
  for (const Host& host : hosts) {
    for (const auto& [name, value] : traits.emplace_back(traits_of(evidence, traits.size())))
      usual[{kind_of(host), name}].add(value);
  }
  for (std::size_t index = 0; index < hosts.size(); ++index) {
    std::vector<std::string> differences;
    for (const auto& [name, value] : traits[index]) {
      const std::string common = *usual[{kind_of(hosts[index]), name}].winner();
      if (value != common)
        differences.push_back(fmt::format("{} is {} where other hosts have {}", name, value, common));
    }
    if (!differences.empty())
      cases.push_back({{.host = index,
                        .message = join(differences, "; "),
                        .fix = "bring the host in line with the fleet, unless that is intended"}});
  }
}

bool turns_something_off(const std::string& name, const std::string& value) {
  constexpr std::array off_when_set{"NCCL_P2P_DISABLE", "NCCL_SHM_DISABLE", "NCCL_IB_DISABLE",
                                    "NCCL_PXN_DISABLE", "NCCL_NVB_DISABLE"};
  if (std::find(off_when_set.begin(), off_when_set.end(), name) != off_when_set.end()) return value != "0";
  if (name == "NCCL_NET_GDR_LEVEL" || name == "NCCL_P2P_LEVEL")
    return value == "0" || lower_case(value) == "loc";
  return (name == "NCCL_NVLS_ENABLE" && value == "0") ||
         (name == "NCCL_NET" && lower_case(value) == "socket");
}

void check_nccl_settings(const Run& run, Cases& cases) {
  if (std::none_of(run.tasks.begin(), run.tasks.end(),
                   [](const Task& task) { return task.test->execution == Execution::worker_per_gpu; }))
    return;
  std::map<std::string, std::map<std::string, std::vector<int>>> ranks_by_setting;
  for (const Rank& rank : run.inventory.ranks) {
    for (const auto& [name, value] : rank.settings) ranks_by_setting[name][value].push_back(rank.rank);
  }
  for (const auto& [name, by_value] : ranks_by_setting) {
    // These are meant to differ, and change no transport.
    if (name.starts_with("NCCL_DEBUG") || name == "NCCL_HOSTID" || name == "NCCL_VERSION" ||
        name == "NCCL_HOME")
      continue;
    std::vector<std::string> settings;
    std::vector<std::string> concerns;
    const std::vector<int>* rarest = &by_value.begin()->second;
    bool turns_off = false;
    for (const auto& [value, ranks] : by_value) {
      settings.push_back(fmt::format(
          "{}={} on {}", name, value,
          ranks.size() == run.inventory.ranks.size() ? "every rank" : "rank " + format_ranges(ranks)));
      turns_off |= turns_something_off(name, value);
      if (ranks.size() < rarest->size()) rarest = &ranks;
    }
    if (rarest->size() < run.inventory.ranks.size()) concerns.emplace_back("differs between ranks");
    if (turns_off) concerns.emplace_back("turns a transport off");
    if (name == "NCCL_TOPO_FILE" || name == "NCCL_GRAPH_FILE" || name == "NCCL_ALGO" || name == "NCCL_PROTO")
      concerns.emplace_back("overrides what NCCL would choose");
    if (concerns.empty()) continue;
    Case& found = cases.emplace_back(Case{
        {.message = join_some(settings) + ": it " + join(concerns, " and "),
         .fix = "unset it, or set it alike everywhere, before blaming the hardware for NCCL's figures"}});
    const auto rank = std::find_if(run.inventory.ranks.begin(), run.inventory.ranks.end(),
                                   [&](const Rank& one) { return one.rank == rarest->front(); });
    if (rarest->size() == 1) found.finding.host = rank->host;
  }
}

}  // namespace

void check_fleet(const Evidence& evidence, Cases& cases) {
  // A log shows only the GPUs that its test used.
  if (evidence.run.info.source == Source::imported) return;
  check_host_count(evidence, cases);
  check_gpu_counts(evidence, cases);
  check_nic_counts(evidence, cases);
  check_traits(evidence, cases);
  check_nccl_settings(evidence.run, cases);
}

}  // namespace shakedown::judge
