#pragma once

#include <functional>

#include "model/discovery.hpp"
#include "model/suite.hpp"

namespace shakedown::run {

using Measure = Measurement (*)(TaskContext&);

// The body of `shakedown worker`: carries out its rank's orders until the rank hangs up or dies.
int serve_as_worker(Measure measure, const std::function<Probe()>& probe);

}  // namespace shakedown::run
