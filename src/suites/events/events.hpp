#pragma once

#include "core/suite.hpp"

namespace shakedown::suites {

Suite events_suite();

}  // namespace shakedown::suites
