#pragma once

#include <algorithm>
#include <cstddef>

#include "core/units.hpp"

namespace shakedown::suites::fabric {

// How a collective that takes `one` is sampled.
struct Batches {
  // Long batches let successive collectives overlap, as they do in a job and in nccl-tests.
  static constexpr Seconds batch_time{0.4};
  static constexpr double most_repeats = 20;
  static constexpr Seconds time_cap{1};

  explicit Batches(Seconds one)
      : repeats{static_cast<int>(std::clamp(batch_time / one, 1.0, most_repeats))},
        count{static_cast<std::size_t>(std::clamp(time_cap / (one * repeats), 3.0, 7.0))} {}

  int repeats;
  std::size_t count;
};

// How long a collective's test should take once it is connected, at the speeds of an H100 fleet.
inline Seconds expected_time(Bytes size, bool between_hosts) {
  constexpr Seconds setting_up{0.03};
  constexpr Seconds least{20e-6};
  const double bytes_per_s = between_hosts ? 40e9 : 200e9;
  const Seconds one = least + Seconds{static_cast<double>(size) / bytes_per_s};
  const Batches batches{one};
  return setting_up + one * (2 + batches.repeats * static_cast<int>(batches.count));
}

}  // namespace shakedown::suites::fabric
