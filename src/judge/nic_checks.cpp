#include <fmt/core.h>

#include "core/text.hpp"
#include "judge/inspection.hpp"
#include "model/typed_readings.hpp"

namespace shakedown::judge {
namespace {

class NicCheck {
 public:
  // A port that need not be up can only draw warnings about its link. `has_peers` is about its rate.
  NicCheck(Inspection& all, std::size_t host, const Nic& nic, const Majority<PcieLink>& usual_link,
           bool should_be_up, bool has_peers)
      : all_{all},
        part_{part_of(host, ComponentKind::nic, nic.index)},
        nic_{nic},
        usual_link_{usual_link},
        own_{all.evidence.nics[host].at(nic.index)},
        state_{own_.after ? *own_.after : own_.before},
        only_warns_{!should_be_up},
        has_peers_{has_peers} {}

  void check_all() {
    // A port that is down has no rate, and one fault of its link is enough to report.
    if (!check_state() && !check_bond() && !check_rate()) check_pcie();
    if (nic_.rdma) inspect_port_counters(all_, part_, nic_);
  }

  bool has_no_counters() const {
    return nic_.rdma && own_.after && is_port_active(*own_.after) == true && counters_of(*own_.after).empty();
  }

 private:
  Case& add(Severity severity, Kind kind, std::string message, std::string fix) {
    Case& found = all_.add(part_, severity, kind, std::move(message), std::move(fix));
    if (own_.after) found.finding.results = {own_.after_task};
    if (kind != Kind::setup) found.explains = downstream_of(Resource::nic);
    return found;
  }

  bool check_state() {
    const Rule rule{
        .name = "RDMA port state", .source = "a port in use is active", .only_warns = only_warns_};
    if (!nic_.rdma) {
      if (only_warns_) return true;
      all_.log.mismatches(rule, part_, true);
      add(Severity::fail, Kind::missing, fmt::format("the adapter at {} has no RDMA device", nic_.pci),
          "check the kernel log for its driver's errors, and reseat it");
      return true;
    }
    const std::optional<bool> is_active = is_port_active(state_);
    if (!is_active) {
      all_.log.skip(rule, part_, Gap::unreadable);
      add(Severity::warn, Kind::setup, "its port state could not be read", "check /sys/class/infiniband");
      return false;
    }
    if (!all_.log.mismatches(rule, part_, !*is_active || !nic_.active)) return false;
    add(rule.severity(), Kind::link_state,
        fmt::format("the port of {} is {}", nic_.device, (nic_.active ? state_ : own_.before).port_state),
        "check the cable, the switch port and the subnet manager");
    return true;
  }

  // The RDMA port of a bond stays active while any member is.
  bool check_bond() {
    if (state_.bond_members.empty()) return false;
    const Rule rule{.name = "Members of RDMA bonds",
                    .source = "all are up",
                    .only_warns = only_warns_ || !own_.serves_a_gpu};
    std::set<std::string> down;
    for (const NicState* state : {&own_.before, &state_}) {
      for (const NicPort& member : state->bond_members) {
        if (member.state != "ACTIVE") down.insert(member.name);
      }
    }
    if (!all_.log.mismatches(rule, part_, !down.empty())) return false;
    add(rule.severity(), Kind::link_state,
        fmt::format("the bond {} has a member that is down: {}", nic_.device,
                    join({down.begin(), down.end()})),
        "check that member's cable and switch port");
    return true;
  }

  std::string active_ports() const {
    std::vector<std::string> names;
    for (const NicPort& port : state_.ports) {
      if (port.state == "ACTIVE") names.push_back(port.name);
    }
    return names.empty() ? "" : "; the ports that are up: " + join(names);
  }

  bool check_rate() {
    const bool is_ordered = all_.order.nic_gbit_per_s.has_value();
    const Rule rule{"RDMA port rate",
                    Bound::at_least,
                    own_.expected_gbit_per_s,
                    "Gbit/s",
                    is_ordered ? from_the_order : "most adapters of its model",
                    only_warns_};
    // Storage and management adapters may run at any rate.
    if (!own_.serves_a_gpu) return false;
    if (!is_ordered && !has_peers_) {
      all_.log.skip(rule, part_, Gap::no_peers);
      return false;
    }
    if (!state_.gbit_per_s || !rule.limit) {
      all_.log.skip(rule, part_, Gap::unreadable);
      return false;
    }
    if (!all_.log.breaks(rule, part_, *state_.gbit_per_s)) return false;
    add(rule.severity(), Kind::link_state,
        fmt::format("the port of {} runs {} Gbit/s, {} expected{}", nic_.device, *state_.gbit_per_s,
                    *rule.limit, active_ports()),
        "reseat or replace the cable, and check the switch port");
    return true;
  }

  void check_pcie() {
    const Rule rule{.name = "PCIe links of the NICs",
                    .source = "what both ends of each link support",
                    .only_warns = only_warns_};
    if (state_.hops.empty() || state_.hops.back().pci != nic_.pci)
      return all_.log.skip(rule, part_, Gap::unreadable);
    const PcieHop& link = state_.hops.back();
    // A switch that it shares with a GPU is reported on the GPU.
    const std::string hop = own_.serves_a_gpu ? "" : describe_bad_hop(state_.hops, nic_.pci, link.capable, 0);
    const bool is_slow = link.now.gb_per_s() < link.capable.gb_per_s();
    if (!all_.log.mismatches(rule, part_, is_slow || !hop.empty()))
      return compare_pcie_with_the_fleet(link.now);
    if (is_slow) {
      add(rule.severity(), Kind::link_state,
          fmt::format("the PCIe link of {} runs {}, {} expected", nic_.device, link.now.text(),
                      link.capable.text()),
          "reseat the adapter or its riser, then run again");
    } else {
      add(rule.severity(), Kind::link_state, hop, "reseat the PCIe switch's board or cable, then run again");
    }
  }

  // A wrong riser or BIOS setting lowers what the slot supports, so the link looks whole from inside the
  // host.
  void compare_pcie_with_the_fleet(const PcieLink& own) {
    const Rule rule{.name = "PCIe slots of the NICs",
                    .source = "the same slot of most hosts",
                    .only_warns = only_warns_ || !own_.serves_a_gpu || !usual_link_.is_clear()};
    if (all_.hosts.size() == 1) return;
    const PcieLink usual = usual_link_.winner().value_or(own);
    if (!all_.log.mismatches(rule, part_, own.gb_per_s() < 0.9 * usual.gb_per_s())) return;
    add(rule.severity(), Kind::link_state,
        fmt::format("the PCIe link of {} runs {}, where other hosts' run {}", nic_.device, own.text(),
                    usual.text()),
        "compare its slot, riser and BIOS settings with a good host's");
  }

  Inspection& all_;
  Component part_;
  const Nic& nic_;
  const Majority<PcieLink>& usual_link_;  // In the same slot of all hosts.
  const NicEvidence& own_;
  const NicState& state_;  // The latest.
  bool only_warns_;
  bool has_peers_;
};

// A GPU's adapter is known by its GPU, since one card more or less can change every PCI address.
std::string slot_name(const Host& host, const Nic& nic) {
  for (const Gpu& gpu : host.gpus) {
    if (gpu.nic == nic.index)
      return fmt::format("{}|{}|{}|{}|{}", nic.model, host.cpu_model, gpu.model, gpu.index,
                         gpu.shares_switch_with(nic));
  }
  return fmt::format("{}|{}|{}", nic.model, host.cpu_model, nic.pci);
}

}  // namespace

void inspect_nics(Inspection& inspection) {
  const std::vector<Host>& hosts = inspection.hosts;
  const auto serves_a_gpu = [&](std::size_t host, const Nic& nic) {
    return inspection.evidence.nics[host].at(nic.index).serves_a_gpu;
  };
  // By model and PCI address: whether the adapter there is up on most hosts.
  std::map<std::string, Majority<bool>> usually_up;
  std::map<std::string, Majority<PcieLink>> usual_links;
  std::map<std::string, std::size_t> serving_gpus;  // By model.
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    for (const Nic& nic : hosts[host].nics) {
      usually_up[nic.model + nic.pci].add(nic.active);
      const std::vector<PcieHop>& hops = inspection.evidence.nics[host].at(nic.index).before.hops;
      if (!hops.empty() && hops.back().pci == nic.pci)
        usual_links[slot_name(hosts[host], nic)].add(hops.back().capable);
      if (serves_a_gpu(host, nic)) ++serving_gpus[nic.model];
    }
  }
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    // On one host alone, the other GPUs' adapters of the same model show what is meant.
    std::map<std::string, Majority<bool>> siblings;
    for (const Nic& nic : hosts[host].nics) {
      if (serves_a_gpu(host, nic)) siblings[nic.model].add(nic.active);
    }
    const bool is_cut_off = std::ranges::none_of(hosts[host].nics, &Nic::active);
    bool has_ports = false;
    std::vector<std::string> without_counters;
    for (const Nic& nic : hosts[host].nics) {
      const Majority<bool>& in_slot = usually_up[nic.model + nic.pci];
      const bool serves = serves_a_gpu(host, nic);
      const bool should_be_up = (*in_slot.winner() && (in_slot.is_clear() || serves || is_cut_off)) ||
                                (serves && *siblings[nic.model].winner());
      if (!serves && (!should_be_up || !nic.part_of.empty())) continue;  // A spare port, or part of another.
      has_ports |= nic.rdma;
      NicCheck check{inspection,   host,
                     nic,          usual_links[slot_name(hosts[host], nic)],
                     should_be_up, serving_gpus[nic.model] > 1};
      check.check_all();
      if (check.has_no_counters()) without_counters.push_back(nic.device);
    }
    if (!has_ports) inspection.log.skip({"RDMA ports"}, whole_host(host), Gap::no_ports);
    if (without_counters.empty()) continue;
    inspection.add(whole_host(host), Severity::warn, Kind::setup,
                   "the port errors of " + join_some(without_counters) + " could not be read",
                   "check /sys/class/infiniband; a virtual function may have no counters");
  }
  inspect_soaked_nics(inspection);
}

}  // namespace shakedown::judge
