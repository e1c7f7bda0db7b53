#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "model/readings.hpp"
#include "model/run.hpp"

namespace shakedown::journal {

// A host that died, fell silent or never started. It goes by name, since the inventory may not exist yet.
struct Loss {
  std::string host;
  Kind kind = Kind::crash;
  std::string message;
  std::string fix;
};

using PartCounters = std::map<std::string, Counters>;  // By a part's label.

// A host's state as a later launch found it.
struct Rejoining {
  std::size_t host = 0;
  std::string boot_id;
  PartCounters readings;
  // What to add to a reading, so that the count goes on from where a reset cut it off.
  PartCounters carried;
};

// A run, and what else its journal holds for the launches that go on with it. The writer and the reader keep
// it by the same functions.
struct History {
  Run run;
  std::size_t steps = 0;
  bool is_planned = false;  // The inventory and the first plan are whole.
  bool is_damaged = false;
  int retest_passes = 0;
  Seconds elapsed{0};  // Over all launches, up to the last record that gives a time.
  std::vector<Loss> losses;
  std::map<std::size_t, Rejoining> rejoinings;  // Each host's latest.

  bool is_lost(const std::string& host) const;
  void add_loss(Loss loss);
  // A note on why a launch ended. It holds only until another launch goes on.
  void add_interruption(Finding note);
  // What was added since the last call is whole, and measuring may go on.
  void become_ready(int passes);
  // Gives each loss its note. A host that the inventory lacks is added with nothing but its name.
  void note_losses();

 private:
  std::size_t noted_losses_ = 0;
  std::vector<std::size_t> interruptions_;  // Indexes into Run::notes.
};

// Launchers, Slurm and the kernel differ in whether a host's name has its domain, and in its case.
bool is_same_host_name(const std::string& one, const std::string& other);
// The index of the host that goes by this name.
std::optional<std::size_t> find_host(const Inventory& inventory, const std::string& name);

}  // namespace shakedown::journal
