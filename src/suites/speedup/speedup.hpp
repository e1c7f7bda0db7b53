#pragma once

#include "model/suite.hpp"

namespace shakedown::suites {

Suite speedup_suite();

}  // namespace shakedown::suites
