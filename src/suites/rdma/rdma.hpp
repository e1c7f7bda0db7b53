#pragma once

#include "model/suite.hpp"

namespace shakedown::suites {

Suite rdma_suite();
Suite uplinks_suite();

}  // namespace shakedown::suites
