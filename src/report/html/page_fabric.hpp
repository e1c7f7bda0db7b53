#pragma once

#include <string>

#include "model/run.hpp"

namespace shakedown::report {

// The JSON that fabric.js draws; null without a fabric.
std::string fabric_json(const Inventory& inventory, const Judgement& judgement);

}  // namespace shakedown::report
