#pragma once

#include "core/suite.hpp"

namespace shakedown::suites {

Suite speedup_suite();

}  // namespace shakedown::suites
