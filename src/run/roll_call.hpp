#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "journal/history.hpp"
#include "run/roll.hpp"

// Finds out who ended a launch that nobody cancelled, and where the next one should run.
namespace shakedown::run {

// What the launch script knows once the launcher has ended.
struct Aftermath {
  std::vector<RollEntry> roll;
  // The machines by the launcher's names for them. Empty if only the launcher knows them.
  std::vector<std::string> listed;
  // Once each machine that is left has been started alone: for those that answered, the kernel's name.
  std::optional<std::map<std::string, std::string>> answers;
};

journal::Loss never_started(const std::string& host);

// Most hosts failing at once are no host's own fault, so that finds no loss.
std::vector<journal::Loss> find_losses(const Aftermath& aftermath, const journal::History& history);

// The machines that still have a host to test. None if most did not answer.
std::vector<std::string> machines_left(const Aftermath& aftermath, const journal::History& history);

}  // namespace shakedown::run
