#pragma once

#include <string>
#include <vector>

#include "judge/cases.hpp"
#include "judge/standards.hpp"

// What a verdict does not cover.
namespace shakedown::judge {

// The suites that did not run, the kinds of part that nothing measured, and the kinds of result that were
// held to no limit of their own.
void list_unchecked_speeds(const Run& run, const Standards& standards, std::vector<NotChecked>& not_checked);

// Lists each floor that judged nothing. One that could never judge anything is a mistake in the order: it
// also gets a case, which leaves every host in doubt.
void list_unused_floors(const Evidence& evidence, const Standards& standards, Cases& cases,
                        std::vector<NotChecked>& not_checked);

// Empty for a run of all the default suites on several hosts.
std::string scope_of(const Run& run);

}  // namespace shakedown::judge
