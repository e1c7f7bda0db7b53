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
};

const std::vector<Platform>& platforms();

}  // namespace shakedown::sim
