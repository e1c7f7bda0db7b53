#pragma once

#include "model/suite.hpp"

namespace shakedown::suites {

// Five families of price indicators in fp64, checked against a serial implementation.
Suite indicators_suite();

}  // namespace shakedown::suites
