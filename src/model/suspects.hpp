#pragma once

#include <vector>

#include "model/component.hpp"

namespace shakedown {

// The components that could have caused a task's fault or, if it was measured, that it showed to be working.
// Beyond one GPU on each of two hosts, they are whole hosts.
std::vector<Component> suspects_of(const Task& task, const Result& result);

}  // namespace shakedown
