#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/discovery.hpp"

namespace shakedown::plan {

// What an order says about each of its hosts.
struct HostOrder {
  std::optional<int> gpus;
  std::string gpu_model;
  std::optional<double> gpu_memory_gib;
  std::optional<int> pcie_generation;
  std::optional<int> pcie_width;
  std::optional<int> nvlinks;
  std::optional<int> nics;
  std::optional<double> nic_gbit_per_s;
  std::optional<double> memory_gib;
  std::optional<int> cores;

  bool has_gpus() const { return gpus ? *gpus > 0 : !gpu_model.empty(); }
};

// What discovery would find on a healthy host of an order.
struct OrderedHost {
  Host machine;
  Probe probe;
  std::vector<std::string> assumed;  // Where the order is silent: "400 Gbit/s NICs".
};

// The order must have GPUs. Throws UsageError for more than any host holds.
OrderedHost imagine_host(const HostOrder& order);

}  // namespace shakedown::plan
