#pragma once

#include <optional>
#include <vector>

#include "model/metrics.hpp"
#include "model/run.hpp"

// What a result's peers show that it should reach.
namespace shakedown::judge {

// The value, or its inverse where lower is better.
double speed_of(const Run& run, std::size_t task);

struct Reference {
  double speed = 0;
  PeerLimits limits;
  double noise = 0;  // The least shortfall that these measurements can show.
  bool is_best_of_few = false;
};

// From tasks that are alike in their whole route. Nothing for a task that has no peer.
std::optional<Reference> find_reference(const Run& run, std::vector<std::size_t> tasks, Spread spread,
                                        PeerLimits limits);

}  // namespace shakedown::judge
