#pragma once

#include <optional>
#include <string>

#include "judge/capacities.hpp"
#include "judge/peers.hpp"

// The four standards of speed, each as a pair of limits.
namespace shakedown::judge {

// All figures are speeds: values, or their inverses where lower is better.
struct Limit {
  Against against = Against::rated;
  double warn = 0;
  std::optional<double> fail;  // Nothing if it only warns.
  std::string source;          // Of the limit that decides: "60% of PCIe Gen5 x16".
  std::string warn_source;
  std::optional<double> typical;  // What the peers reach.

  double decisive() const { return fail.value_or(warn); }
};

// The kind's own limits, or the order's where it states them.
PeerLimits peer_limits_for(const Test& test, Spread spread, const Limits& order);

Limit limit_from_peers(const Reference& reference);
Limit limit_from_floor(const Floor& floor, const Test& test);
Limit limit_from_rating(const Task& task, const Rating& rating, const Capacity& capacity,
                        const Limits& order);
// `measured` is what the results under a collective showed that its links carry.
Limit limit_from_results(const Task& task, const Rating& rating, const Capacity& measured);
Limit limit_on_load_latency();

}  // namespace shakedown::judge
