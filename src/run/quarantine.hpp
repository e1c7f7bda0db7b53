#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "model/localize.hpp"

namespace shakedown::run {

// Parts that have failed in a way that would cost every later task its deadline, or spoil a whole collective.
class Quarantine {
 public:
  void learn(const Task& task, const Result& result);
  void ban(const Suspect& suspect, const std::string& reason) { banned_.try_emplace(suspect, reason); }
  // Why the part, or its host, is left out of this test; empty if it is not.
  std::string reason_to_exclude(const Suspect& suspect, const Test& test) const;

  // Why these hosts do not try another collective together, or these two GPUs another copy; empty if they do.
  std::string reason_to_skip(const Task& task) const;

 private:
  bool is_common_to_failures(const Component& suspect, const std::vector<Component>& route);
  void leave_out(const Component& part, Kind fault, bool only_in_collectives, const std::string& reason);
  bool is_left_out(const Component& part) const;

  std::map<std::vector<std::size_t>, std::string> jammed_;
  std::map<std::pair<std::size_t, std::set<int>>, std::string> hung_pairs_;
  std::map<Suspect, std::string> banned_;
  std::map<Suspect, std::string> spoils_collectives_;
  std::map<std::size_t, std::string> spoils_other_hosts_;
  std::map<Component, int> crashes_;
  std::map<Component, std::vector<Observation>> failures_;
};

}  // namespace shakedown::run
