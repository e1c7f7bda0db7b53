#pragma once

#include "model/suite.hpp"

namespace shakedown::suites {

Suite soak_suite();

namespace soak {

Measurement measure(TaskContext& context);

}  // namespace soak
}  // namespace shakedown::suites
