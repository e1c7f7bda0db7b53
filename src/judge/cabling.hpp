#pragma once

#include "judge/cases.hpp"
#include "judge/evidence.hpp"

// What a dump shows with no traffic. There is no cabling plan, so each part is held to those that are like
// it.
namespace shakedown::judge {

// Whether the run is a dump with cables, and nothing else.
bool is_only_a_dump(const Run& run);

void check_cabling(const Evidence& evidence, Cases& cases);
// Warns of the hosts that the fabric lacks. check_cabling() does that too.
void check_hosts_are_in_fabric(const Run& run, Cases& cases);
void record_cabling_checks(const Evidence& evidence, std::vector<Check>& checks,
                           std::vector<NotChecked>& not_checked);

}  // namespace shakedown::judge
