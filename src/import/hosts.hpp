#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "import/log.hpp"

// One inventory from what several logs show of each host.
namespace shakedown::logs {

// Puts node2 before node10.
struct NaturalOrder {
  bool operator()(const std::string& left, const std::string& right) const;
};

using HostNumbers = std::map<std::string, std::size_t, NaturalOrder>;

HostNumbers number_hosts(const std::vector<Log>& logs);

// Also gives each of the logs' GPUs its index. Throws UsageError for a host with too many.
Inventory make_inventory(std::vector<Log>& logs, const HostNumbers& numbers);

}  // namespace shakedown::logs
