#pragma once

#include <functional>
#include <span>

#include "core/discovery.hpp"
#include "core/suite.hpp"

namespace shakedown::run {

// The body of `shakedown worker`: carries out its rank's orders until the rank hangs up or dies.
int serve_as_worker(std::span<const Suite> suites, const std::function<Probe()>& probe);

}  // namespace shakedown::run
