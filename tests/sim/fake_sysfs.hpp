#pragma once

#include <optional>
#include <string>

namespace shakedown::sim {

// A file under /sys/bus/pci/devices or /sys/class/infiniband on this simulated host.
std::optional<std::string> read_sysfs(const std::string& path);

}  // namespace shakedown::sim
