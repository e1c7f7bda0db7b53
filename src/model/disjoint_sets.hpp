#pragma once

#include <cstddef>
#include <numeric>
#include <vector>

namespace shakedown {

// Groups the numbers 0..count-1.
class DisjointSets {
 public:
  explicit DisjointSets(std::size_t count) : parents_(count) {
    std::iota(parents_.begin(), parents_.end(), std::size_t{0});
  }

  // The same member for all of a group.
  std::size_t find(std::size_t member) {
    while (parents_[member] != member) member = parents_[member] = parents_[parents_[member]];
    return member;
  }
  void join(std::size_t one, std::size_t other) { parents_[find(other)] = find(one); }

 private:
  std::vector<std::size_t> parents_;
};

}  // namespace shakedown
