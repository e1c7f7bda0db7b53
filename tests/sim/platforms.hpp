#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <vector>

namespace shakedown::sim {

// What a healthy machine reaches with large buffers. Speeds are one way, unless they say otherwise.
struct Platform {
  std::string name;
  std::string gpu_model;
  int compute_capability;
  int sms;
  int top_sm_mhz;
  std::size_t memory_gib;
  double hbm_gb_per_s;           // Read and written.
  std::array<double, 7> tflops;  // By kernels::Precision.
  int pcie_generation;
  int nvlinks;
  double nvlink_gb_per_s;  // A copy over all links.
  // NCCL's bus bandwidth as a share of that copy: on a ring, and in an all-reduce by the switches (0: none).
  double ring_share;
  double nvls_share;
  double nic_gb_per_s;  // The port's rate.
  bool has_nvswitch = true;
  int gpus = 8;  // In a host, unless the scenario says otherwise.
  // On Grace: each GPU's share of its CPU's ten C2C links, and a copy over them. 0 on other hosts.
  int c2c_links = 0;
  double c2c_gb_per_s = 0;
  // On AWS: the EFA adapters beside each GPU. They and the switch's uplink are Gen4 x8.
  int efas_per_gpu = 0;
};

const std::vector<Platform>& platforms();

}  // namespace shakedown::sim
