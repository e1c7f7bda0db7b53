#pragma once

#include "model/suite.hpp"

namespace shakedown::suites {

Suite arrays_suite();

}  // namespace shakedown::suites
