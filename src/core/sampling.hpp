#pragma once

#include <cstddef>
#include <functional>
#include <vector>

#include "core/units.hpp"

namespace shakedown {

// The time of one operation in each sample.
using Samples = std::vector<Seconds>;

// Sampling ends once there are `least` samples and the 95% confidence interval is within `precision` of
// the mean, at `most` samples, or when the time cap has passed and there are `least_at_cap`.
struct Sampling {
  std::size_t warm_ups = 1;
  std::size_t least = 7;
  std::size_t most = 50;
  double precision = 0.005;
  Seconds time_cap{0.2};  // Wall time, warm-ups included.
  std::size_t least_at_cap = 3;
};

// `once` does the work and returns how long it took.
Samples sample(const Sampling& sampling, const std::function<Seconds()>& once);
// Times `work` by the host's clock.
Samples sample_on_host(const Sampling& sampling, const std::function<void()>& work);

Seconds median(const Samples& samples);

}  // namespace shakedown
