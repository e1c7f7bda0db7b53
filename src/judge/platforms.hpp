#pragma once

#include <map>
#include <string>
#include <vector>

#include "judge/evidence.hpp"

namespace shakedown::judge {

// The text of each file in results/platforms, by its name. They are built into the binary.
const std::map<std::string, std::string>& platform_files();

// The platform that most of the hosts with GPUs look like. Empty if there is none.
std::string platform_like(const Inventory& inventory);

// In a run without an order, names the platform whose floors could have been used.
void list_unused_platform(const Evidence& evidence, std::vector<NotChecked>& not_checked);

}  // namespace shakedown::judge
