#pragma once

#include "core/suite.hpp"

namespace shakedown::suites {

Suite memory_suite();

}  // namespace shakedown::suites
