#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/text.hpp"
#include "judge/gpu_state_checks.hpp"
#include "model/aer_counters.hpp"

namespace shakedown::judge {
namespace {

// A replay is how a link mends a correctable error, so these are the limits that replays have on Gen5 x16.
constexpr double correctable_per_hour = 31 * 60;
constexpr double correctable_in_a_short_run = 80;

double count_in(const Counters& counters, const std::string& name) {
  const auto found = counters.find(name);
  return found == counters.end() ? 0 : found->second;
}

struct Growth {
  Rule rule;
  std::optional<double> count;
  std::string counted_by;  // The address of the device that counted most.
  std::size_t task = 0;
};

Growth growth_in(const Interval<Counters>& interval, const std::string& name, Rule rule) {
  Growth growth{.rule = std::move(rule), .task = interval.task};
  if (!interval.before.contains(name) || !interval.after.contains(name)) return growth;
  growth.count = std::max(0.0, interval.after.at(name) - interval.before.at(name));
  double most = 0;
  for (const auto& [key, count] : interval.after) {
    if (!key.starts_with(name + "@") || count - count_in(interval.before, key) <= most) continue;
    most = count - count_in(interval.before, key);
    growth.counted_by = key.substr(name.size() + 1);
  }
  return growth;
}

template <typename PartEvidence>
std::vector<Interval<Counters>> intervals_of(const PartEvidence& own) {
  std::vector<Interval<Counters>> intervals;
  intervals.reserve(own.earlier.size() + 1);
  for (const auto& [before, after, task] : own.earlier)
    intervals.push_back({before.counters, after.counters, task});
  if (own.after) intervals.push_back({own.before.counters, own.after->counters, own.after_task});
  return intervals;
}

class AerCheck {
 public:
  explicit AerCheck(Inspection& all) : all_{all} {}

  void check(const Component& part, const PciDevice& device, const std::vector<Interval<Counters>>& intervals,
             bool is_planned) {
    const auto any = [](Seconds /*elapsed*/) {
      return Rule{"uncorrectable PCIe errors", Bound::at_most, 0, "errors", "none is allowed"};
    };
    const auto rate = [&](Seconds elapsed) {
      return error_rate_rule(elapsed, "correctable PCIe errors", all_.order.limits.pcie_correctable_errors,
                             correctable_in_a_short_run, correctable_per_hour);
    };
    for (const Growth& growth :
         {worst(intervals, aer_uncorrectable, any), worst(intervals, aer_correctable, rate)}) {
      if (!growth.count) {
        all_.log.skip(growth.rule, part, reading_gap(is_planned, !intervals.empty()));
      } else if (all_.log.breaks(growth.rule, part, *growth.count)) {
        report(part, device, growth);
      }
    }
  }

 private:
  // Of a sign-off's runs, the one that came off worst counts.
  template <typename RuleFor>
  Growth worst(const std::vector<Interval<Counters>>& intervals, const char* name, RuleFor rule_for) const {
    Growth worst{rule_for(all_.evidence.elapsed)};
    for (const Interval<Counters>& interval : intervals) {
      Growth next = growth_in(interval, name, rule_for(all_.evidence.elapsed_around(interval.task)));
      if (next.count && (!worst.count || *next.count - *next.rule.limit >= *worst.count - *worst.rule.limit))
        worst = std::move(next);
    }
    return worst;
  }

  // A bridge is reported once, with the first of the parts below it.
  void report(const Component& part, const PciDevice& device, const Growth& growth) {
    const bool is_above = !growth.counted_by.empty() && growth.counted_by != device.pci;
    if (!reported_.emplace(part.host, is_above ? growth.counted_by : device.pci).second) return;
    std::string message = fmt::format("{:.0f} {} during the run", *growth.count, growth.rule.name);
    if (growth.rule.limit > 0.0) message += fmt::format(" (the limit is {:.0f})", *growth.rule.limit);
    if (is_above)
      message += fmt::format(", most of them at the bridge {} above it", printable(growth.counted_by));
    Case& found =
        all_.add(part, Severity::fail, Kind::errors, std::move(message),
                 is_above ? "read the AER lines of the kernel log, and have the vendor check the link at "
                            "that bridge: both its ends, and any cable or retimer between them"
                          : "read the AER lines of the kernel log, and have the vendor check this part's "
                            "PCIe link: its seating, and any cable or retimer on the way");
    found.finding.results = {growth.task};
    found.explains = downstream_of(Resource::pcie);
  }

  Inspection& all_;
  std::set<std::pair<std::size_t, std::string>> reported_;
};

}  // namespace

void inspect_aer_counters(Inspection& inspection) {
  AerCheck check{inspection};
  for (std::size_t host = 0; host < inspection.hosts.size(); ++host) {
    for (const Gpu& gpu : inspection.hosts[host].gpus) {
      const GpuEvidence& own = inspection.evidence.gpus[host].at(gpu.index);
      check.check(part_of(host, ComponentKind::gpu, gpu.index), gpu, intervals_of(own),
                  own.planned.gpu_state);
    }
    for (const Nic& nic : inspection.hosts[host].nics) {
      const NicEvidence& own = inspection.evidence.nics[host].at(nic.index);
      if (nic.rdma)
        check.check(part_of(host, ComponentKind::nic, nic.index), nic, intervals_of(own),
                    own.after_is_planned);
    }
  }
}

}  // namespace shakedown::judge
