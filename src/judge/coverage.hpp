#pragma once

#include <vector>

#include "judge/cases.hpp"
#include "judge/standards.hpp"

namespace shakedown::judge {

// A test between two hosts that one of them has never been seen to do well.
struct Gap {
  std::size_t host = 0;
  std::size_t task = 0;
};

struct Coverage {
  std::vector<bool> by_host;  // Whether each part that the chosen suites cover was seen working.
  bool is_whole = true;       // Whether everything that was planned was measured.
  std::vector<Gap> gaps;
};

// The `excused` tasks were slow, but their parts were seen working in other tests.
Coverage find_coverage(const Run& run, const Standards& standards, const Cases& cases,
                       const std::set<std::size_t>& excused);

}  // namespace shakedown::judge
