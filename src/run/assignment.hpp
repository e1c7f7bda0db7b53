#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/run.hpp"
#include "run/quarantine.hpp"

namespace shakedown::run {

// The worker that opens several GPUs of a host.
inline constexpr const char* host_worker = "host";

struct WorkerId {
  int rank = 0;
  std::string name;  // "gpu3", "nic2", "numa0", host_worker or rank_itself.

  auto operator<=>(const WorkerId&) const = default;
};

// One process's share of a task.
struct Member {
  WorkerId worker;
  std::size_t host = 0;
  std::vector<int> gpus;
  Binding binding;
  std::optional<int> nic;
};

struct Assignment {
  std::vector<Member> members;
  std::vector<std::string> left_out;  // Of an elastic test.
  std::optional<Skip> skip;
};

Assignment assign(const Task& task, const Inventory& inventory, const Options& options,
                  const Quarantine& quarantine);

}  // namespace shakedown::run
