#pragma once

#include <cstddef>
#include <vector>

namespace shakedown {

struct Edge {
  std::size_t first = 0;
  std::size_t second = 0;
  bool is_bad = false;
};

// Sorts the nodes 0..count-1 into groups, so that as far as possible good edges lie inside a group and bad
// edges between two. Returns each node's group. A few edges that disagree do not spoil the result.
std::vector<std::size_t> find_groups(std::size_t count, const std::vector<Edge>& edges);

}  // namespace shakedown
