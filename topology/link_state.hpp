#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "model/inventory.hpp"
#include "model/readings.hpp"

// Read from sysfs, with no root.
namespace shakedown::topology {

inline constexpr const char* pci_devices_folder = "/sys/bus/pci/devices";
inline std::filesystem::path pci_folder(const std::string& pci) {
  return std::filesystem::path{pci_devices_folder} / pci;
}

// Every link that can be read, from the root port down to the device.
std::vector<PcieHop> read_pcie_hops(const PciDevice& device);

// The number that a file starts with: "32.0 GT/s PCIe", "400 Gb/sec (4X NDR)". Nothing for "Unknown" or
// "N/A".
std::optional<double> read_leading_number(const std::filesystem::path& path);

}  // namespace shakedown::topology
