#pragma once

#include <optional>
#include <string>

#include "judge/diagnosis.hpp"

namespace shakedown::judge {

struct Advice {
  std::string cause;
  std::string fix;
};

// Says which of three things makes a NIC slow, from the tests that drove it directly:
//
//                              the adapter   its cable   its path to the GPU
//   host memory, in loopback      slow
//   host memory, to others        slow         slow
//   GPU memory                    slow         slow            slow
//
// Nothing if those tests did not run, or were not slow.
std::optional<Advice> advice_for_nic(const Run& run, const Standards& standards, const Diagnosis& diagnosis);

}  // namespace shakedown::judge
