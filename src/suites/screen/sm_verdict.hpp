#pragma once

#include <span>
#include <string>
#include <vector>

#include "kernels/screen_types.hpp"

namespace shakedown::screen {

struct SmVerdict {
  std::vector<int> reached;  // The SMs that did all of both kinds of work, by %smid. Ascending.
  Digests digests{};         // What most of them gave for the long work.
  std::string wrong;         // Names each SM and unit that was wrong. Empty if none was.
};

// Holds the records of the exact work to the host's digests, and those of the long work to each other.
SmVerdict judge_sms(std::span<const SmRecord> exact, const Digests& on_host,
                    std::span<const SmRecord> at_length);

}  // namespace shakedown::screen
