#pragma once

#include "model/suite.hpp"
#include "model/xid_listener.hpp"

namespace shakedown::suites {

Suite health_suite();

namespace health {

// How long each GPU is loaded. Sensors are read ten times a second, and a slowdown must show twice to count.
inline Seconds load_time(const Options& options) {
  return Seconds{options.profile == Profile::full ? 5.0 : 0.35};
}

Measurement measure_gpu(TaskContext& context);

// Runs `measure` while sampling the GPU's sensors, and adds what they showed to the details as "telemetry".
Measurement with_telemetry(TaskContext& context, Measurement (*measure)(TaskContext&));

// A ListenForXids. It is for the whole run, whichever suites that has.
void listen_for_xids(const std::vector<Gpu>& gpus, const XidListener& listener);

}  // namespace health
}  // namespace shakedown::suites
