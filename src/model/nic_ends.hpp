#pragma once

#include <algorithm>
#include <optional>
#include <vector>

#include "model/component.hpp"

namespace shakedown {

// One member of a task that has a worker for each NIC.
struct NicEnd {
  std::size_t host = 0;
  int nic = 0;
  std::optional<int> gpu;  // Whose memory the NIC reads and writes; else the host's.
};

inline int nic_of_member(const Test& test, std::size_t member) {
  return test.nics.at(member % test.nics.size());
}

// In member order. A task's hosts, NICs and GPUs each give one entry for every member, or one for all.
inline std::vector<NicEnd> nic_ends(const Task& task) {
  const Test& test = *task.test;
  std::vector<NicEnd> ends;
  if (test.nics.empty()) return ends;
  for (std::size_t member = 0; member < std::max(task.hosts.size(), test.nics.size()); ++member) {
    ends.push_back({task.hosts[member % task.hosts.size()], nic_of_member(test, member)});
    if (!test.gpus.empty()) ends.back().gpu = test.gpus[member % test.gpus.size()];
  }
  return ends;
}

inline std::vector<Component> nics_of(const Task& task) {
  std::vector<Component> nics;
  for (const NicEnd& end : nic_ends(task)) nics.push_back(part_of(end.host, ComponentKind::nic, end.nic));
  return nics;
}

}  // namespace shakedown
