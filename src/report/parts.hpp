#pragma once

#include <string>

#include "model/run.hpp"

// How a finding's part is found in the machine and in a vendor's records. The results are safe to print.
namespace shakedown::report {

// As place_of, with a NIC's device beside it: "node3 nic2 (mlx5_2)".
std::string named_place_of(const Finding& finding, const Inventory& inventory);
// "NVIDIA H100 80GB HBM3, serial 1650123, PCI 0000:5d:00.0", as far as that is known. Empty unless the
// finding is on a GPU or a NIC.
std::string describe_part(const Finding& finding, const Inventory& inventory);

}  // namespace shakedown::report
