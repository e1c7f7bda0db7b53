// Holds each of the soak's series to its own start and to its peers.

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "core/statistics.hpp"
#include "core/text.hpp"
#include "judge/inspection.hpp"
#include "judge/soak_limits.hpp"
#include "model/origins.hpp"
#include "model/soak_lines.hpp"

namespace shakedown::judge {
namespace {

// What a healthy GPU may lose while it warms up, as a share.
constexpr double warm_up_loss = 0.10;
// A shorter soak is all warm-up: a healthy H100 lost 7% in one of 10 s, and 1% in one of 50 s.
constexpr Seconds shortest_settled_soak{30};
// Before this, a rising temperature is only the warm-up.
constexpr Seconds warm_after{60};
constexpr std::size_t fewest_peers = 3;
constexpr const char* own_start = "its own level early in the soak";

struct Series {
  Component part;
  const Trend* trend;
  SeriesLimits limits;
  std::string peer_group;  // What else must be alike, besides the name and the run.
};

struct Shortfall {
  const Series* series;
  Outcome outcome;
  double gap;  // 0 for a series that can only warn, so that speeds come first.
  std::string message;
};

std::string title_of(const Series& series) {
  const std::string& name = series.trend->name;
  if (!name.starts_with(soak_lines::gemm)) return "the " + name;
  return name == soak_lines::gemm ? "bf16 GEMM"
                                  : printable(name.substr(soak_lines::gemm.size() + 1)) + " GEMM";
}

// A series that does not say how long it took gets no such allowance.
bool is_all_warm_up(const Trend::Course& course) {
  return course.length > Seconds{0} && course.length < shortest_settled_soak;
}

// As the limits count it.
double gap_between(const SeriesLimits& limits, double value, double reference) {
  return std::max(0.0, limits.is_temperature ? value - reference : reference > 0 ? 1 - value / reference : 0);
}

class SeriesJudge {
 public:
  SeriesJudge(Inspection& inspection, std::vector<Series> all) : at_{inspection}, all_{std::move(all)} {}

  void judge() {
    std::map<std::tuple<const Origin*, std::string_view, std::string_view>, std::vector<const Series*>>
        groups;
    for (const Series& series : all_) {
      check_drift(series);
      groups[{origin_of(at_.evidence.run, series.trend->task), series.trend->name, series.peer_group}]
          .push_back(&series);
    }
    for (const auto& [key, peers] : groups) check_peers(peers);
    // A host comes before its parts, and what they show explains its all-reduce.
    for (auto found = shortfalls_.rbegin(); found != shortfalls_.rend(); ++found)
      report(found->first, found->second);
  }

 private:
  static Rule rule_for(const Series& series, const PeerLimits& limits, bool of_peers) {
    const bool in_degrees = series.limits.is_temperature;
    return {fmt::format("{} {} in the soak", series.limits.label, of_peers ? "against peers" : "drift"),
            Bound::at_most,
            limits.fail.value_or(limits.warn) * (in_degrees ? 1 : 100),
            in_degrees ? "°C" : "%",
            of_peers ? "the median of its peers" : own_start,
            !limits.fail,
            of_peers ? Against::peers : Against::exact};
  }

  void hold(const Series& series, const Rule& rule, const PeerLimits& limits, double gap,
            const auto& describe) {
    const Outcome outcome = limits.fail && gap > *limits.fail ? Outcome::fail
                            : gap > limits.warn               ? Outcome::warn
                                                              : Outcome::pass;
    at_.log.record(rule, series.part, gap * (series.limits.is_temperature ? 1 : 100), outcome);
    if (outcome != Outcome::pass)
      shortfalls_[series.part].push_back({&series, outcome, limits.fail ? gap : 0, describe()});
  }

  void check_drift(const Series& series) {
    const SeriesLimits& limits = series.limits;
    const Rule rule = rule_for(series, limits.drift, false);
    const std::optional<Trend::Course>& course = series.trend->course;
    if (!course || (limits.is_temperature && course->warm.from < warm_after))
      return at_.log.skip(rule, series.part, Gap::short_soak);
    const Trend::Level worst = limits.is_temperature ? course->highest : course->lowest;
    // What fell during the warm-up is held to its very first points.
    const bool fell_warming_up =
        is_all_warm_up(*course) ||
        (limits.drift.fail && course->cold * (1 - warm_up_loss) > course->warm.value);
    const double start = fell_warming_up ? std::max(course->cold, course->warm.value) : course->warm.value;
    const double gap = gap_between(limits, worst.value, fell_warming_up ? start * (1 - warm_up_loss) : start);
    hold(series, rule, limits.drift, gap, [&] {
      const std::string change =
          limits.is_temperature ? "rose" : fmt::format("fell by {:.0f}%", 100 * (1 - worst.value / start));
      return fmt::format("{} {} during the soak, from {} to {} {}", title_of(series), change,
                         format_value(start), format_value(worst.value), printable(series.trend->unit));
    });
  }

  void check_peers(const std::vector<const Series*>& peers) {
    const SeriesLimits& kind = peers.front()->limits;
    PeerLimits limits = kind.peers;
    // Two cannot outvote each other, but no healthy part is twice as fast as another.
    if (peers.size() < fewest_peers && limits.fail) limits.fail = std::max(*limits.fail, 0.5);
    const Rule rule = rule_for(*peers.front(), limits, true);
    if (peers.size() == 1) return at_.log.skip(rule, peers.front()->part, Gap::alone_in_soak);
    const double reference = reference_among(peers);
    for (const Series* series : peers) {
      const Trend& own = *series->trend;
      hold(*series, rule, limits, gap_between(kind, own.typical, reference), [&] {
        return fmt::format("{} held {} {} in the soak, against its peers' {}", title_of(*series),
                           format_value(own.typical), printable(own.unit), format_value(reference));
      });
    }
  }

  // The median, unless a quarter of the peers show by their speed that the majority is slow.
  static double reference_among(const std::vector<const Series*>& peers) {
    const SeriesLimits& kind = peers.front()->limits;
    std::vector<double> values;
    values.reserve(peers.size());
    for (const Series* series : peers) values.push_back(series->trend->typical);
    std::ranges::sort(values);
    if (values.size() < fewest_peers) return kind.is_temperature ? values.front() : values.back();
    const double middle = quantile(values, 0.5);
    const double upper = values[values.size() - std::max<std::size_t>(2, values.size() / 4)];
    const bool is_majority_slow = kind.peers.fail && gap_between(kind, middle, upper) > *kind.peers.fail;
    return is_majority_slow ? upper : middle;
  }

  // The case of this part, or for a whole host of any of its parts, that accounts for such a slow series.
  Case* explanation_of(const Component& part, Resource resource) {
    const bool is_host = part.kind == ComponentKind::host;
    const auto found = std::ranges::find_if(at_.cases, [&](const Case& known) {
      const Finding& finding = known.finding;
      if (finding.host != part.host) return false;
      if (is_host) return finding.severity == Severity::fail && finding.part.starts_with("gpu");
      return finding.part == label_of(part) && known.explains.contains(resource) &&
             (finding.kind == Kind::throttled || finding.kind == Kind::link_state);
    });
    return found == at_.cases.end() ? nullptr : &*found;
  }

  // One finding for a part, about its worst series.
  void report(const Component& part, std::vector<Shortfall>& found) {
    std::ranges::stable_sort(found, std::greater{}, [](const Shortfall& one) {
      return std::pair{one.outcome, one.gap};
    });
    const Shortfall& worst = found.front();
    const SeriesLimits& limits = worst.series->limits;
    std::vector<std::string> others;
    std::set<Resource> explains;
    for (const Shortfall& one : found) {
      const std::string title = title_of(*one.series);
      if (one.series != worst.series && std::ranges::count(others, title) == 0) others.push_back(title);
      if (one.outcome == Outcome::fail) explains.merge(downstream_of(one.series->limits.resource));
    }
    const std::string message =
        worst.message + (others.empty() ? "" : "; also out of line: " + join_some(others, 4));
    const Severity severity = worst.outcome == Outcome::fail ? Severity::fail : Severity::warn;
    if (Case* known = explanation_of(part, limits.resource)) {
      if (part.kind != ComponentKind::host) known->finding.message += "; " + message;
      known->finding.severity = std::max(known->finding.severity, severity);
      return;
    }
    Case& added = at_.add(part, severity, Kind::slow, message, limits.fix);
    added.finding.results = {worst.series->trend->task};
    added.explains = std::move(explains);
  }

  Inspection& at_;
  std::vector<Series> all_;
  std::map<Component, std::vector<Shortfall>> shortfalls_;
};

// Another process's load is no fault of the GPU's.
bool was_shared(const Run& run, const GpuEvidence& own, std::size_t task) {
  return run.info.options.ranks_per_gpu > 1 || std::ranges::any_of(own.telemetry, [&](const auto& reading) {
           return reading.first == task && reading.second.other_processes > 0;
         });
}

std::string peer_group_of(const Host& host, const Gpu& gpu, const GpuEvidence& own, Resource resource) {
  const auto shares_uplink = [&](const Gpu& other) {
    return !gpu.bridges.empty() && !other.bridges.empty() && other.bridges.front() == gpu.bridges.front();
  };
  switch (resource) {
    case Resource::pcie:
      return fmt::format("{} {} {}", gpu.model, own.expected_link.value_or(PcieLink{}).text(),
                         std::ranges::count_if(host.gpus, shares_uplink));
    case Resource::peer_link:
      return fmt::format("{} {} {}", gpu.model, own.expected_nvlinks.value_or(0), host.gpus.size());
    default:
      return fmt::format("{} {}", gpu.model, own.before.power_limit_w.value_or(0));
  }
}

void add_series_of(Inspection& at, std::size_t host, const Gpu& gpu, std::set<std::size_t>& all_reduces,
                   std::vector<Series>& all) {
  const GpuEvidence& own = at.evidence.gpus[host].at(gpu.index);
  const Component part = part_of(host, ComponentKind::gpu, gpu.index);
  const auto is_shared = [&](const Trend& trend) { return was_shared(at.evidence.run, own, trend.task); };
  if (std::ranges::all_of(own.trends, is_shared)) {
    const Rule rule{"GEMM drift in the soak", Bound::at_most, at.order.limits.compute_fail * 100, "%",
                    own_start};
    at.log.skip(rule, part,
                !own.trends.empty()       ? Gap::shared_gpu
                : own.planned.gemm_series ? Gap::unfinished
                                          : Gap::no_soak);
  }
  for (const Trend& trend : own.trends) {
    const std::optional<SeriesLimits> limits = limits_of_series(trend.name, at.order.limits);
    if (!limits || is_shared(trend)) continue;
    // Every member sees the same all-reduce, so it is the host's. With GPUs left out it has no peers.
    const bool is_hosts = limits->resource == Resource::peer_link;
    if (is_hosts && (at.evidence.run.results[trend.task].reduced || !all_reduces.insert(trend.task).second))
      continue;
    all.push_back({is_hosts ? whole_host(host) : part, &trend, *limits,
                   peer_group_of(at.hosts[host], gpu, own, limits->resource)});
  }
}

}  // namespace

void inspect_soaked_gpus(Inspection& inspection) {
  std::vector<Series> all;
  std::set<std::size_t> all_reduces;
  for (std::size_t host = 0; host < inspection.hosts.size(); ++host) {
    for (const Gpu& gpu : inspection.hosts[host].gpus) add_series_of(inspection, host, gpu, all_reduces, all);
  }
  SeriesJudge{inspection, std::move(all)}.judge();
}

void inspect_soaked_nics(Inspection& inspection) {
  std::vector<Series> all;
  for (std::size_t host = 0; host < inspection.hosts.size(); ++host) {
    for (const Nic& nic : inspection.hosts[host].nics) {
      const NicEvidence& own = inspection.evidence.nics[host].at(nic.index);
      for (const Trend& trend : own.trends) {
        const std::optional<SeriesLimits> limits = limits_of_series(trend.name, inspection.order.limits);
        if (!limits) continue;
        all.push_back({part_of(host, ComponentKind::nic, nic.index), &trend, *limits,
                       fmt::format("{} {} {}", nic.model, own.before.gbit_per_s.value_or(0),
                                   inspection.evidence.run.tasks[trend.task].test->nics.size())});
      }
    }
  }
  SeriesJudge{inspection, std::move(all)}.judge();
}

}  // namespace shakedown::judge
