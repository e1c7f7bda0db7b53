#pragma once

#include "model/suite.hpp"

namespace shakedown::suites {

Suite nccl_suite();
Suite rails_suite();
Suite network_suite();

namespace fabric {

Measurement measure_collective(TaskContext& context);

}  // namespace fabric
}  // namespace shakedown::suites
