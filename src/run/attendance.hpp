#pragma once

#include <map>
#include <string>
#include <vector>

#include "journal/history.hpp"

namespace shakedown::run {

// The run's hosts and parts as one launch has them.
struct Attendance {
  // The run's own hosts, by the same indexes, with this launch's ranks and bindings.
  Inventory inventory;
  // Hosts and parts that this launch lacks, with the reason, as "is not in this launch".
  std::map<Suspect, std::string> absent;
  std::vector<journal::Rejoining> rejoinings;
  std::vector<Finding> notes;
};

// Finds the hosts that a later launch discovered, and what was noted of them, among the run's own. Throws
// UsageError for a host or a part that the run did not start with.
Attendance attend(const journal::History& history, const Inventory& discovered, std::vector<Finding> notes);

}  // namespace shakedown::run
