#pragma once

#include "model/suite.hpp"

namespace shakedown::suites {

Suite rdma_suite();

}  // namespace shakedown::suites
