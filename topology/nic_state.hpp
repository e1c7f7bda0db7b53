#pragma once

#include <filesystem>
#include <vector>

#include "model/inventory.hpp"
#include "model/readings.hpp"

// What sysfs says about NICs, with no root. `sys` is where it is mounted.
namespace shakedown::topology {

NicState read_nic_state(const Nic& nic, const std::filesystem::path& sys = "/sys");

// Fills in each NIC's state and active ports, and what it is a part of.
void survey_nics(std::vector<Nic>& nics, const std::filesystem::path& sys = "/sys");

}  // namespace shakedown::topology
