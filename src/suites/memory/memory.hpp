#pragma once

#include "model/suite.hpp"

namespace shakedown::suites {

Suite memory_suite();

}  // namespace shakedown::suites
