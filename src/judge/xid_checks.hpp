#pragma once

#include <vector>

#include "judge/inspection.hpp"

// docs/health.md gives the rules.
namespace shakedown::judge {

// One finding for each GPU with Xids that count, and one for each host's NVSwitches.
void inspect_xids(Inspection& inspection);
// The hosts on which a source of Xids was missing.
void list_unheard_xids(const Run& run, std::vector<NotChecked>& not_checked);

}  // namespace shakedown::judge
