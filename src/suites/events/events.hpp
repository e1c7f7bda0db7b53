#pragma once

#include "model/suite.hpp"

namespace shakedown::suites {

Suite events_suite();

}  // namespace shakedown::suites
