#pragma once

#include <string>

#include "core/error.hpp"

namespace shakedown {

// What to throw in place of std::bad_alloc when the user's input is too large. It names the limit that this
// process is under, and `remedy` says how to need less.
UsageError out_of_memory(const std::string& what, const std::string& remedy);

}  // namespace shakedown
