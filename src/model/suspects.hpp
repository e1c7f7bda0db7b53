#pragma once

#include <vector>

#include "model/component.hpp"

namespace shakedown {

// The components that could have caused a task's fault or, if it was measured, that it showed to be working.
// Beyond one GPU on each of two hosts, they are whole hosts.
std::vector<Component> suspects_of(const Task& task, const Result& result);

// The GPUs and NICs of which one gave a finding's wrong data. None if no swap need be the cure: for host
// memory, and between GPUs over PCIe, where an IOMMU or ACS does that to good parts.
std::vector<Component> devices_accused_by(const Run& run, const Finding& finding);

}  // namespace shakedown
