#pragma once

#include <optional>
#include <string>
#include <vector>

#include "judge/evidence.hpp"

namespace shakedown::judge {

// The parts that a slow task points at.
struct Ends {
  enum class Shape {
    single,  // The first part, or else another that is slow in all its tests: a GPU, then its NUMA node.
    pair,    // Either end, or the path between them.
    crowd,   // Too many to tell.
  };
  Shape shape = Shape::single;
  std::vector<Suspect> parts;
};

Ends ends_of(const Run& run, const Task& task);

// Whether the task has a speed that can be judged.
bool is_comparable(const Run& run, std::size_t task);

struct Shortfall {
  Severity severity = Severity::warn;
  double expected = 0;
  double share = 0;   // Of the expected speed that is lacking.
  std::string basis;  // Reads after the expected value: "on like parts".
};

// What each test should reach: its floor, and the median of like tests on healthy parts.
class Standards {
 public:
  explicit Standards(const Evidence& evidence);

  std::optional<Shortfall> assess(std::size_t task) const;

 private:
  struct Group {
    std::vector<std::size_t> tasks;
    const Floor* floor = nullptr;
    std::optional<double> reference;  // A speed: the value, or its inverse where lower is better.
    double spread = 0;                // Among healthy parts, as a share.
  };

  void find_reference(Group& group) const;
  std::optional<Shortfall> against_like_tests(std::size_t task, const Group& group) const;
  std::optional<Shortfall> against_floor(std::size_t task, const Group& group) const;
  std::optional<double> rated_speed(const Task& task) const;

  const Evidence& evidence_;
  const Run& run_;
  std::vector<Group> groups_;
  std::vector<int> group_of_;  // For each task; -1 if it is not comparable.
};

}  // namespace shakedown::judge
