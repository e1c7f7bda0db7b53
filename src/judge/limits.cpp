#include "judge/limits.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/text.hpp"

namespace shakedown::judge {
namespace {

std::string percent(double share) { return fmt::format("{:.3g}%", share * 100); }

// Several times what a healthy collective takes to start. It grows with the depth of a tree over the hosts,
// or with the length of a ring.
Seconds start_up_allowance(const Task& task, const Rating& rating) {
  constexpr Seconds each_level{150e-6};
  constexpr Seconds each_rank{20e-6};
  if (task.hosts.size() == 1) return each_level;
  const Seconds ring = rating.collective == Collective::all_reduce ? Seconds{0} : each_rank * rating.ranks;
  return each_level * (2 + std::log2(static_cast<double>(task.hosts.size()))) + ring;
}

Limit share_of(Against against, const Task& task, const Rating& rating, const Capacity& capacity,
               Efficiency efficiency) {
  const double whole = capacity.speed * rating.multiple;
  const auto speed_at = [&](double share) {
    if (!rating.collective) return share * whole;
    const double gigabytes =
        bus_factor(*rating.collective, rating.ranks) * static_cast<double>(task.test->bytes) / 1e9;
    return gigabytes / (start_up_allowance(task, rating).count() + gigabytes / (share * whole));
  };
  const auto source_at = [&](double share) {
    const std::string times = rating.multiple == 1     ? ""
                              : rating.multiple == 0.5 ? "half of "
                                                       : fmt::format("{} times ", rating.multiple);
    const std::string speed = against == Against::rated
                                  ? fmt::format(" ({} {})", format_value(capacity.speed), task.test->unit)
                                  : "";
    return fmt::format("{} of {}{}{}{}", percent(share), times, capacity.name, speed,
                       rating.collective ? ", less start-up" : "");
  };
  const double warn = std::max(efficiency.warn, efficiency.fail);
  Limit limit{
      .against = against, .warn = speed_at(warn), .source = source_at(warn), .warn_source = source_at(warn)};
  const bool is_small = rating.collective && task.test->bytes < smallest_large_collective;
  if (!is_small && capacity.is_certain && task.test->tolerance != Tolerance::advisory) {
    limit.fail = speed_at(efficiency.fail);
    limit.source = source_at(efficiency.fail);
  }
  return limit;
}

// The shares that a one-way copy or a rail must reach. Grace's memory is slower than ten C2C links, so a
// healthy GH200 copies to the host at 66% of their speed. Its SM copies are as fast as DMA.
Efficiency settable_efficiency(Rating::Setting setting, const Capacity& capacity, const Limits& order) {
  const bool by_sm = setting == Rating::Setting::sm_rated;
  const auto of = [&](const Limits& limits) {
    return by_sm ? Efficiency{limits.sm_rated_warn, limits.sm_rated_fail}
                 : Efficiency{limits.rated_warn, limits.rated_fail};
  };
  const Efficiency ordered = of(order);
  if (!capacity.is_c2c) return ordered;
  const Efficiency usual = of(Limits{});
  const Efficiency on_c2c = by_sm ? Efficiency{0.50, 0.40} : Efficiency{0.60, 0.50};
  return {ordered.warn == usual.warn ? on_c2c.warn : ordered.warn,
          ordered.fail == usual.fail ? on_c2c.fail : ordered.fail};
}

// From this size a collective's start no longer counts, and healthy ones reach 68% of their links, or 63% in
// all-to-all. Many hosts may share uplinks by design, so over NICs those only warn sooner.
Efficiency with_large_collectives(Efficiency usual, const Task& task, const Rating& rating) {
  constexpr Bytes least_size = 4 * GiB;
  constexpr int fewest_ranks = 4;
  constexpr Efficiency ring{0.60, 0.55};
  constexpr Efficiency exchange{0.45, 0.35};
  if (task.test->bytes < least_size || rating.ranks < fewest_ranks) return usual;
  if (rating.collective == Collective::alltoall) return rating.hop == Hop::peer_link ? exchange : usual;
  if (rating.collective != Collective::all_reduce && rating.collective != Collective::all_gather &&
      rating.collective != Collective::reduce_scatter)
    return usual;
  return rating.hop == Hop::all_nics && task.hosts.size() > 2 ? Efficiency{ring.fail, usual.fail} : ring;
}

}  // namespace

PeerLimits peer_limits_for(const Test& test, Spread spread, const Limits& order) {
  if (spread == Spread::compute)
    return {std::min(order.compute_warn, order.compute_fail), order.compute_fail};
  PeerLimits limits = spread == Spread::advisory ? PeerLimits{order.advisory_warn} : peer_limits(spread);
  if (!order.link_limits_are_stated || test.tolerance != Tolerance::link ||
      (test.bytes > 0 && test.bytes < MiB))
    return limits;
  // An order that changes only one of the two leaves the other to each kind.
  const bool changes_warn = order.link_warn != Limits{}.link_warn;
  const bool changes_fail = order.link_fail != Limits{}.link_fail;
  if (changes_warn || !changes_fail) limits.warn = order.link_warn;
  if (changes_fail || !changes_warn) limits.fail = order.link_fail;
  limits.warn = std::min(limits.warn, limits.fail.value_or(1));
  return limits;
}

Limit limit_from_peers(const Reference& reference) {
  const auto& [warn, fail] = reference.limits;
  return {.against = Against::peers,
          .warn = reference.speed * (1 - warn),
          .fail = fail ? std::optional{reference.speed * (1 - *fail)} : std::nullopt,
          .source = fmt::format("{} slower than {}", percent(fail.value_or(warn)),
                                reference.is_best_of_few ? "the best of its kind" : "its peers"),
          .typical = reference.speed};
}

Limit limit_from_floor(const Floor& floor, const Test& test) {
  const std::string source = floor.source.empty() ? "the order" : floor.source;
  return {.against = Against::floor,
          .warn = floor.min,
          .fail = test.tolerance == Tolerance::advisory ? std::nullopt : std::optional{floor.min},
          .source = source,
          .warn_source = source};
}

Limit limit_from_rating(const Task& task, const Rating& rating, const Capacity& capacity,
                        const Limits& order) {
  const Efficiency efficiency = !capacity.on_nvlink ? rating.without_nvlink
                                : rating.setting == Rating::Setting::none
                                    ? with_large_collectives(rating.efficiency, task, rating)
                                    : settable_efficiency(rating.setting, capacity, order);
  return share_of(Against::rated, task, rating, capacity, efficiency);
}

Limit limit_from_results(const Task& task, const Rating& rating, const Capacity& measured) {
  // A measured speed has already lost the link's own overhead, and over PCIe it has lost far more.
  const double closer = measured.on_nvlink ? 1.2 : task.hosts.size() == 1 ? 2 : 1;
  const auto [warn, fail] = measured.on_nvlink ? rating.efficiency : rating.without_nvlink;
  return share_of(Against::derived, task, rating, measured, {warn * closer, fail * closer});
}

Limit limit_on_load_latency() {
  constexpr double longest_ns = 5000;
  const std::string source = "several times a healthy link's";
  return {.warn = 1 / longest_ns, .source = source, .warn_source = source};
}

}  // namespace shakedown::judge
