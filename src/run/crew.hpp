#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "model/run.hpp"

namespace shakedown::run {

// The worker that opens several GPUs of a host.
inline constexpr const char* host_worker = "host";

struct WorkerId {
  int rank = 0;
  std::string name;  // "gpu3", "numa0", host_worker or rank_itself.

  auto operator<=>(const WorkerId&) const = default;
};

// One process's share of a task.
struct Member {
  WorkerId worker;
  std::size_t host = 0;
  std::vector<int> gpus;
  Binding binding;
};

// Parts that have failed in a way that would cost every later task its deadline, or spoil a whole collective.
class Quarantine {
 public:
  void learn(const Task& task, const Result& result);
  void ban(const Suspect& suspect, const std::string& why) { banned_.try_emplace(suspect, why); }
  // Why the part, or its host, is left out of this test; empty if it is not.
  std::string why(const Suspect& suspect, const Test& test) const;

  // Why these hosts do not try another collective together; empty if they do.
  std::string why_not(const Task& task) const;

 private:
  std::map<std::vector<std::size_t>, std::string> jammed_;
  std::map<Suspect, std::string> banned_;
  std::map<Suspect, std::string> spoils_collectives_;
  std::map<Suspect, int> crashes_;
  std::map<Suspect, std::set<Suspect>> failed_with_;
};

struct Staffing {
  std::vector<Member> members;
  std::vector<std::string> left_out;  // Of an elastic test.
  std::optional<Skip> skip;
};

Staffing staff(const Task& task, const Inventory& inventory, const Options& options,
               const Quarantine& quarantine);

}  // namespace shakedown::run
