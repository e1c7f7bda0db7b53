#pragma once

#include "model/suite.hpp"
#include "rdma/flow.hpp"

// A worker's own end of a test that has a worker for each NIC.
namespace shakedown::suites::raw_rdma {

// The test's params must hold "ends": see describe_end.
rdma::Device open_own_adapter(const TaskContext& context);
// Its GPU's memory if it has one, else that of its NUMA node.
rdma::MakeBuffer own_memory(const TaskContext& context);

}  // namespace shakedown::suites::raw_rdma
