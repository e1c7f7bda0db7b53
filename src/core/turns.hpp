#pragma once

#include <functional>
#include <vector>

// Several jobs on one thread, each of which lets the others go on while it waits.
namespace shakedown {

// Returns when all have ended. They must not throw.
void run_in_turns(const std::vector<std::function<void()>>& jobs);

// Gives each other job a turn. Returns false at once if there is none, and then the caller may block.
bool give_way();

}  // namespace shakedown
