#pragma once

#include <string>
#include <vector>

#include "journal/history.hpp"

// A reboot or a reloaded driver resets the error counters. Later readings are journalled as if it had not,
// so that errors from before it stand, and those of the boot itself do not count.
namespace shakedown::run {

// By host, the highest that each counter is known to have reached.
std::vector<journal::PartCounters> highest_counts(const journal::History& history);

// `readings` are fresh, and `counts` the host's highest so far.
journal::Rejoining rejoin(const journal::History& history, std::size_t host, const std::string& boot_id,
                          journal::PartCounters readings, const journal::PartCounters& counts);

// Adds what is carried to the readings in one member's result. `gpus` are that member's.
void carry_counters(const journal::PartCounters& carried, const std::vector<int>& gpus, Result& result);

}  // namespace shakedown::run
