#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "model/readings.hpp"

// The kernel's counts of PCIe errors (Advanced Error Reporting), as they stand among a part's counters.
namespace shakedown {

// Each is the sum over a device and the bridges above it. Where one of those has counted any, its own count
// is beside the sum, under the same name with "@" and its address.
inline constexpr const char* aer_correctable = "aer_correctable";
inline constexpr const char* aer_uncorrectable = "aer_uncorrectable";

inline bool is_aer_counter(std::string_view name) { return name.starts_with("aer_"); }

// Adds nothing where the kernel keeps no such counts, as in most virtual machines.
void read_aer_counters(const std::string& pci, Counters& counters, const std::filesystem::path& sys = "/sys");

}  // namespace shakedown
