#include <fmt/core.h>

#include "core/text.hpp"
#include "judge/inspection.hpp"
#include "model/typed_readings.hpp"

namespace shakedown::judge {
namespace {

constexpr double port_errors_per_hour = 100;

class NicCheck {
 public:
  // A port that need not be up can only draw warnings about its link. `has_peers` is about its rate.
  NicCheck(Inspection& all, std::size_t host, const Nic& nic, bool should_be_up, bool has_peers)
      : all_{all},
        part_{part_of(host, ComponentKind::nic, nic.index)},
        nic_{nic},
        own_{all.evidence.nics[host].at(nic.index)},
        state_{own_.after ? *own_.after : own_.before},
        only_warns_{!should_be_up},
        has_peers_{has_peers} {}

  void check_all() {
    // A port that is down has no rate, and one fault of its link is enough to report.
    if (!check_state() && !check_rate()) check_pcie();
    if (!nic_.rdma) return;
    check_errors();
    note_blind_counters();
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
      add(Severity::warn, Kind::setup, "unknown, since it could not be read: port state",
          "check /sys/class/infiniband");
      return false;
    }
    if (!all_.log.mismatches(rule, part_, !*is_active || !nic_.active)) return false;
    add(rule.severity(), Kind::link_state,
        fmt::format("the port of {} is {}", nic_.device, (nic_.active ? state_ : own_.before).port_state),
        "check the cable, the switch port and the subnet manager");
    return true;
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
        fmt::format("the port of {} runs {} Gbit/s, {} expected", nic_.device, *state_.gbit_per_s,
                    *rule.limit),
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
    if (!all_.log.mismatches(rule, part_, is_slow || !hop.empty())) return;
    if (is_slow) {
      add(rule.severity(), Kind::link_state,
          fmt::format("the PCIe link of {} runs {}, {} expected", nic_.device, link.now.text(),
                      link.capable.text()),
          "reseat the adapter or its riser, then run again");
    } else {
      add(rule.severity(), Kind::link_state, hop, "reseat the PCIe switch's board or cable, then run again");
    }
  }

  // Nothing if the counter was not read before the run, or was full by then.
  static std::optional<double> growth_of(const PortCounter& counter, const NicState& start) {
    const auto before = start.counters.find(counter.name);
    if (before == start.counters.end() || (counter.is_full && counter.count == before->second))
      return std::nullopt;
    // A fabric manager may clear the counters at any time.
    return counter.count < before->second ? counter.count : counter.count - before->second;
  }

  struct Worst {
    Rule rule;
    std::optional<double> growth;
    Outcome outcome = Outcome::pass;
  };
  // What the port counted during one run.
  struct Counted {
    Outcome outcome() const { return std::max(errors.outcome, drops.outcome); }

    Worst errors;
    Worst drops;
    std::vector<std::string> grown;
    std::size_t task = 0;
  };

  Counted count(const Interval<NicState>& interval, Seconds elapsed) const {
    Counted counted{.errors = {error_rate_rule(elapsed, "RDMA port errors", all_.order.limits.port_errors,
                                               port_errors_per_hour, port_errors_per_hour)},
                    .drops = {{"RDMA link drops", Bound::at_most, 0, "drops", "none is allowed"}},
                    .task = interval.task};
    for (const PortCounter& counter : counters_of(interval.after)) {
      const std::optional<double> growth = growth_of(counter, interval.before);
      Worst& worst = counter.counts_link_drops ? counted.drops : counted.errors;
      worst.growth = std::max(worst.growth, growth);
      if (!(growth > 0.0)) continue;
      counted.grown.push_back(
          fmt::format("{} by {:.0f}{}", counter.name, *growth, counter.is_full ? " or more" : ""));
      const bool fails = growth > worst.rule.limit || counter.is_full;
      worst.outcome = std::max(worst.outcome, fails ? Outcome::fail : Outcome::warn);
    }
    return counted;
  }

  // Of a sign-off's runs, the one that came off worst counts.
  void check_errors() {
    std::vector<Interval<NicState>> intervals = own_.earlier;
    if (own_.after) intervals.push_back({own_.before, *own_.after, own_.after_task});
    Counted counted = count({}, all_.evidence.elapsed);
    for (const Interval<NicState>& interval : intervals) {
      Counted next = count(interval, all_.evidence.elapsed_around(interval.task));
      if (next.outcome() >= counted.outcome()) counted = std::move(next);
    }
    for (const Worst* worst : {&counted.errors, &counted.drops}) {
      if (worst->growth) {
        all_.log.record(worst->rule, part_, *worst->growth, worst->outcome);
      } else {
        all_.log.skip(worst->rule, part_, reading_gap(own_.after_is_planned, !intervals.empty()));
      }
    }
    if (counted.grown.empty()) return;
    add(counted.outcome() == Outcome::fail ? Severity::fail : Severity::warn, Kind::errors,
        "the port's counters grew during the run: " + join(counted.grown),
        "clean or replace the cable and its optics")
        .finding.results = {counted.task};
  }

  void note_blind_counters() {
    if (!own_.after || is_port_active(*own_.after) != true) return;
    if (own_.after->counters.empty()) {
      add(Severity::warn, Kind::setup, "unknown, since it could not be read: port errors",
          "check /sys/class/infiniband; a virtual function may have no counters");
      return;
    }
    std::vector<std::string> full;
    for (const PortCounter& counter : counters_of(own_.before)) {
      if (counter.is_full) full.push_back(counter.name);
    }
    if (full.empty()) return;
    add(Severity::warn, Kind::setup,
        "counters that were full before the run cannot show new errors: " + join(full),
        "have an administrator clear them with `perfquery -R`, then run again")
        .in_doubt = {part_.host};
  }

  Inspection& all_;
  Component part_;
  const Nic& nic_;
  const NicEvidence& own_;
  const NicState& state_;  // The latest.
  bool only_warns_;
  bool has_peers_;
};

}  // namespace

void inspect_nics(Inspection& inspection) {
  const std::vector<Host>& hosts = inspection.hosts;
  const auto serves_a_gpu = [&](std::size_t host, const Nic& nic) {
    return inspection.evidence.nics[host].at(nic.index).serves_a_gpu;
  };
  // By model and PCI address: whether the adapter in that slot is up on most hosts.
  std::map<std::string, Majority<bool>> usually_up;
  std::map<std::string, std::size_t> serving_gpus;  // By model.
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    for (const Nic& nic : hosts[host].nics) {
      usually_up[nic.model + nic.pci].add(nic.active);
      if (serves_a_gpu(host, nic)) ++serving_gpus[nic.model];
    }
  }
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    // On one host alone, the other GPUs' adapters of the same model show what is meant.
    std::map<std::string, Majority<bool>> siblings;
    for (const Nic& nic : hosts[host].nics) {
      if (serves_a_gpu(host, nic)) siblings[nic.model].add(nic.active);
    }
    bool has_ports = false;
    for (const Nic& nic : hosts[host].nics) {
      const Majority<bool>& in_slot = usually_up[nic.model + nic.pci];
      const bool serves = serves_a_gpu(host, nic);
      const bool should_be_up =
          (*in_slot.winner() && (in_slot.is_clear() || serves)) || (serves && *siblings[nic.model].winner());
      if (!should_be_up && !serves) continue;  // A spare port.
      has_ports |= nic.rdma;
      NicCheck{inspection, host, nic, should_be_up, serving_gpus[nic.model] > 1}.check_all();
    }
    if (!has_ports) inspection.log.skip({"RDMA ports"}, whole_host(host), Gap::no_ports);
  }
}

}  // namespace shakedown::judge
