#pragma once

#include <array>
#include <cstddef>

#include "model/suite.hpp"

namespace shakedown::suites::events {

enum class Call { create, pool, record, query, stream_wait, destroy, kernel_launch, graph_launch };

constexpr auto names_of(Call) {
  return std::array{"EventCreate",     "EventPool",    "EventRecord",  "EventQuery",
                    "StreamWaitEvent", "EventDestroy", "KernelLaunch", "GraphLaunch"};
}

inline Seconds time_cap(const Options& options) {
  return Seconds{options.profile == Profile::full ? 0.2 : 0.03};
}

struct CallTimes {
  Samples samples;  // One call's share of each batch.
  std::size_t batch = 0;
  Seconds cpu_time{};  // The calling thread's, for one call; the median.
};

// Times batches of one kind of call by the host's clock. What they need is made, and their effect is checked,
// outside the timing.
CallTimes time_calls(Call call, bool timing_events, TaskContext& context);

}  // namespace shakedown::suites::events
