#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "model/run.hpp"

namespace shakedown::run {

// Parts that have failed in a way that would cost every later task its deadline, or spoil a whole collective.
class Quarantine {
 public:
  void learn(const Task& task, const Result& result);
  void ban(const Suspect& suspect, const std::string& reason) { banned_.try_emplace(suspect, reason); }
  // Why the part, or its host, is left out of this test; empty if it is not.
  std::string reason_to_exclude(const Suspect& suspect, const Test& test) const;

  // Why these hosts do not try another collective together; empty if they do.
  std::string reason_to_skip(const Task& task) const;

 private:
  std::map<std::vector<std::size_t>, std::string> jammed_;
  std::map<Suspect, std::string> banned_;
  std::map<Suspect, std::string> spoils_collectives_;
  std::map<Suspect, int> crashes_;
  std::map<Suspect, std::set<Suspect>> failed_with_;
};

}  // namespace shakedown::run
