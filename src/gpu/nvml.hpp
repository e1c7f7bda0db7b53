#pragma once

#include <optional>
#include <string>
#include <vector>

#include "gpu/nvml_abi.hpp"
#include "model/inventory.hpp"
#include "model/readings.hpp"

namespace shakedown::gpu {

// One GPU as NVML sees it. It is found by PCI address, since NVML's numbers are not CUDA's and a MIG slice
// has a UUID of its own. NVML is loaded at first use.
class Sensors {
 public:
  // What changes from moment to moment.
  struct Reading {
    std::optional<PcieLink> link;
    std::optional<int> sm_mhz;
    std::optional<int> memory_mhz;
    std::optional<int> celsius;
    std::optional<double> watts;
    std::vector<std::string> throttled;
  };

  // Throws NotRun if NVML or the GPU cannot be reached.
  explicit Sensors(const Gpu& gpu);

  Reading read() const;
  // `own_processes` is 1 in a process that has the GPU open.
  GpuState state(int own_processes) const;
  std::optional<int> other_processes(int own_processes) const;
  // Where each active NVLink leads: "switch", or a PCI address, which is empty if it cannot be read.
  std::vector<std::string> nvlink_ends() const;
  static std::string driver_version();

 private:
  void read_nvlinks(GpuState& state) const;

  nvml::Handle handle_;
  std::string pci_;
  bool mig_;
};

}  // namespace shakedown::gpu
