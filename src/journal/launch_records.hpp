#pragma once

#include <string>

#include "journal/history.hpp"

// The bodies of the records that let a run outlive its launches.
namespace shakedown::journal {

Json body_of(const Loss& loss);
Json body_of(const Rejoining& rejoining);
Json body_of(const Resumption& resumption);

// Passes over records of other types. Throws for one that does not fit those before it.
void add_launch_record(History& history, const std::string& type, const Json& record);

}  // namespace shakedown::journal
