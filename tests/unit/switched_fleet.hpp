#pragma once

#include "fleet_builder.hpp"
#include "tests/sim/fat_tree.hpp"

namespace shakedown::fleets {

// What the run is told about its fabric.
enum class View { dump, slurm, none };

// A fleet in a rail-optimised fat tree, whose links the flows of each step divide.
struct SwitchedFleet : Fleet {
  // As in the real dump: 18 hosts and 18 uplinks for each leaf, and 9 spines.
  static sim::FatTree usual_tree(sim::Routing routing) { return {18, 18, 9, routing}; }

  SwitchedFleet(int hosts, int gpus, sim::FatTree cabled, View view, std::vector<std::string> suites,
                Profile profile = Profile::quick);

  // With the faults that `tree` has by now.
  Run run() const;  // NOLINT(bugprone-derived-method-shadowing-base-method)

  sim::FatTree tree;
  bool routes_are_static = false;  // All queue pairs of a flow take one route.
};

}  // namespace shakedown::fleets
