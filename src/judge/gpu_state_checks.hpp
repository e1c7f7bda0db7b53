#pragma once

#include <map>
#include <string>
#include <vector>

#include "judge/inspection.hpp"

// docs/health.md gives the rules.
namespace shakedown::judge {

// The speed of each GPU's links, ascending, by model.
using NvlinkSpeeds = std::map<std::string, std::vector<double>>;
NvlinkSpeeds nvlink_speeds_of(const Evidence& evidence);

// The recovery action, repairs, SRAM errors, the NVLink fabric, and the links' bit error rate and speed.
void inspect_gpu_state(const GpuInspection& at, const NvlinkSpeeds& speeds);
// One GPU's own view of the NVLink fabric.
void inspect_fabric_state(const GpuInspection& at);
// The kernel's counts of PCIe errors, for every GPU and RDMA adapter and the bridges above them.
void inspect_aer_counters(Inspection& inspection);

}  // namespace shakedown::judge
