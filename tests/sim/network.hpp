#pragma once

#include <vector>

#include "tests/sim/machine.hpp"

// The way from a GPU, or from host memory, to another host. Speeds are the wire's, before any protocol.
namespace shakedown::sim {

Part nic_of(int host, int gpu);
// A GPU's share of its NIC and of the PCIe links on the way to it, while the `busy` GPUs of its host, itself
// among them, all use the network.
double exit_gb_per_s(int host, int gpu, const std::vector<int>& busy);
// Whether any two of the host's GPUs could slow each other so.
bool has_shared_exits(int host);

// MPI sends from host memory, through the first RDMA adapter.
Part mpi_nic_of(int host);

// What the switches do to the speed between a NIC and another host.
double path_factor(const Part& nic, int peer);

}  // namespace shakedown::sim
