#pragma once

#include "core/suite.hpp"

namespace shakedown::suites {

Suite arrays_suite();

}  // namespace shakedown::suites
