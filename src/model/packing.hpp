#pragma once

#include <string>
#include <vector>

#include "model/suite.hpp"

namespace shakedown {

struct LoadingTest {
  Test test;
  // The links and memory controllers that it loads, by any names. Its GPUs need no mention.
  std::vector<std::string> loads;
};

// Puts a host's tests into few rounds, in each of which no two share a GPU or anything that they load.
// Tests that cannot run together keep their order, if they load the same things. Skipped ones come last.
std::vector<Round> pack(std::vector<LoadingTest> tests);

}  // namespace shakedown
