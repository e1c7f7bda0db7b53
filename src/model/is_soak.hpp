#pragma once

#include "model/task.hpp"

namespace shakedown {

// A duration does not tell: a long SVD has one too, to lengthen its deadline.
inline bool is_soak(const Test& test) { return test.suite == "soak"; }

}  // namespace shakedown
