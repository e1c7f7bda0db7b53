#pragma once

#include <optional>

#include "judge/capacities.hpp"
#include "judge/expectations.hpp"
#include "model/run.hpp"

namespace shakedown::judge {

// Whether the task ran on the hardware, and with the settings, that a floor was published for.
bool is_meant_for(const Floor& floor, const Inventory& inventory, const Task& task,
                  const std::optional<Capacity>& capacity);

// Null is no floor.
inline bool replaces_rating(const Floor* floor) { return floor != nullptr && !floor->keeps_rating; }

}  // namespace shakedown::judge
