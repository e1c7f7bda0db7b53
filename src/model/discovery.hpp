#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "model/run.hpp"

namespace shakedown {

// What a probe worker learns from CUDA and NVML.
struct Probe {
  std::vector<Gpu> gpus;  // In CUDA's order, to which their `peers` refer.
  std::string no_gpu_reason;
  std::optional<Kind> fault;  // The probe itself crashed or hung.
  std::map<std::string, std::string> versions;
};

// What each rank tells rank 0 at the start.
struct RankReport {
  int rank = 0;
  int first_on_host = 0;  // Identifies the host, since names may repeat.
  std::string version;
  Cpus inherited_cpus;
  Cpus granted_cpus;  // The launcher's own, where it narrowed ours. Empty for no limit.
  // From the first rank on each host. Every GPU on the bus is still among `unseen_gpus`.
  std::optional<Host> machine;
  Probe probe;
  std::map<std::string, std::string> settings;
};

}  // namespace shakedown
