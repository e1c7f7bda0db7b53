#pragma once

#include <optional>
#include <string>
#include <vector>

#include "run/assignment.hpp"

namespace shakedown::run {

// A task under way: where each member stands, and what that adds up to.
struct ActiveTask {
  enum class Stage { starting, working, ready, arrived, done };
  struct MemberState {
    Member assigned;
    Stage stage = Stage::starting;
    std::string offer;  // For the all-gather under way.
    std::optional<Result> result;
    bool remote = false;  // Its error points at another member.
    std::optional<Result> checkpoint;
  };

  std::size_t id = 0;
  Task task;
  std::vector<MemberState> members;
  std::vector<std::string> left_out;
  Seconds deadline{0};
  Seconds last_journalled{0};
  bool settled = false;

  std::size_t count(Stage stage) const;
  // Whether a member has ended in a way that leaves the others waiting for ever.
  bool is_doomed() const;
  // The task's result from its members' results, of which some may be missing if it is doomed.
  Result outcome(const Inventory& inventory) const;
  // The result at the deadline, naming those who held the others up.
  Result timeout(const Inventory& inventory, Seconds limit) const;
  // What to journal for now, from the members' checkpoints.
  Result so_far() const;
  // `outcome` without the checkpoints' details.
  Result merge_results(const Inventory& inventory) const;
};

}  // namespace shakedown::run
