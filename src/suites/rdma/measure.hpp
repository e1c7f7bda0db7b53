#pragma once

#include "model/suite.hpp"

namespace shakedown::suites::raw_rdma {

Measurement measure(TaskContext& context);

}  // namespace shakedown::suites::raw_rdma
