#pragma once

#include "model/suite.hpp"

namespace shakedown::suites {

Suite health_suite();

namespace health {

Measurement measure_gpu(TaskContext& context);

// Runs `measure` while sampling the GPU's sensors, and adds what they showed to the details as "telemetry".
Measurement with_telemetry(TaskContext& context, Measurement (*measure)(TaskContext&));

}  // namespace health
}  // namespace shakedown::suites
